package filesync

import "golang.org/x/sys/unix"

// flushFileSystem makes all files durable, which is faster than one fsync for each of many.
func (t *tree) flushFileSystem() error {
	directory, err := t.root.Open(".")
	if err != nil {
		return err
	}
	defer directory.Close()
	return unix.Syncfs(int(directory.Fd()))
}
