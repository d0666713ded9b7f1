// Package idmap makes ID-mapped mounts, through which root's commands can write another user's files.
package idmap
