// Package store keeps a project's private directories in the state directory: its /tmp and the upper layers of
// its caches. They expire 14 days after the project's last run. It is not a supported API.
package store
