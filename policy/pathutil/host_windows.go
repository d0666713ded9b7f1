package pathutil

import (
	"io/fs"

	"github.com/google/renameio/v2/maybe"
)

// IsReadable reports whether path exists. Access control lists are not evaluated.
func IsReadable(path string) bool { return Exists(path) }

// IsWritable reports whether path exists. Access control lists are not evaluated.
func IsWritable(path string) bool { return Exists(path) }

// replaceFile is not atomic, because Windows has no atomic rename.
func replaceFile(path string, data []byte, mode fs.FileMode, _ ModePolicy) error {
	return maybe.WriteFile(path, data, mode)
}
