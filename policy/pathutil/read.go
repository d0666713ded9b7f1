package pathutil

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ErrNotRegular is returned for a path that is not a regular file.
var ErrNotRegular = errors.New("not a regular file")

// ReadRegularFile reads a regular file of at most limit bytes. It does not block on a FIFO.
func ReadRegularFile(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadOpenFile(file, limit)
}

// ReadOpenFile is [ReadRegularFile] for a file that is already open. The result is not nil for an empty file.
func ReadOpenFile(file *os.File, limit int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: file.Name(), Err: ErrNotRegular}
	}
	var content bytes.Buffer
	if info.Size() <= limit {
		content.Grow(int(info.Size()) + bytes.MinRead)
		_, err = content.ReadFrom(io.LimitReader(file, limit+1))
	}
	if max(info.Size(), int64(content.Len())) > limit {
		return nil, &fs.PathError{
			Op:   "read",
			Path: file.Name(),
			Err:  fmt.Errorf("larger than the limit of %d KiB", limit>>10),
		}
	}
	return content.Bytes(), err
}

// Exists reports whether path exists. A dangling symlink does.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
