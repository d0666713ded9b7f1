//go:build unix

package prompt

import (
	"golang.org/x/sys/unix"
)

func isForegroundProcessGroup(fd int) bool {
	foregroundGroup, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	currentGroup, _ := unix.Getpgid(0)
	return err == nil && foregroundGroup == currentGroup
}
