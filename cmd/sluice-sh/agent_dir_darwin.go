package main

import "syscall"

// findAgentDir returns the command's own directory, since that of another process is not available without cgo.
func findAgentDir() (string, error) { return syscall.Getwd() }
