package objects

import (
	"os"

	"golang.org/x/sys/unix"
)

// cloneFile makes destination share the blocks of source, on a file system with reflinks.
func cloneFile(destination *os.File, source Source) error {
	return unix.IoctlFileClone(int(destination.Fd()), int(source.Fd()))
}
