//go:build !linux

package filesync

// flushFileSystem leaves the write-back to the operating system, which has no syncfs.
func (*tree) flushFileSystem() error { return nil }
