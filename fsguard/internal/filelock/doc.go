// Package filelock takes flock(2) locks on existing files and directories, whose descriptors a sandbox inherits.
package filelock
