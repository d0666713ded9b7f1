package main

import (
	"errors"
	"os"
)

// Windows has no numbered descriptors and no terminating signals.

func findReferencedDescriptors([]string) map[int]*os.File { return nil }
func catchSIGPIPE()                                       {}
func reraiseSIGINT()                                      {}

func execProgram(string, ...string) error { return errors.ErrUnsupported }
