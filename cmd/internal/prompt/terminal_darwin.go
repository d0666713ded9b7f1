package prompt

import (
	"golang.org/x/sys/unix"
)

func discardInput(fd int) error {
	const readQueue = 1 // FREAD
	return unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, readQueue)
}
