// Package fsguard enforces the path decision. It decides nothing.
//
// On Linux, [Prepare] turns a [policy.Resolved] into the steps that package mount
// carries out in the sandbox's mount namespace, and prepares what those steps
// need on the host: the project's private directories, and mount-point stubs for
// denied paths that do not exist.
//
// It is not a supported API.
//
// Rules apply to paths. A hard link to a denied file that existed before the
// run, at a granted path, is not covered.
package fsguard
