package pathutil

import (
	"io/fs"
	"os"
	"path/filepath"
)

// ModePolicy selects the permissions of a file that [WriteFileAtomically] writes.
type ModePolicy int

const (
	// KeepMode keeps the permissions of an existing file. A new file gets the given mode less the umask.
	KeepMode ModePolicy = iota
	// ExactMode sets the given mode, regardless of the umask.
	ExactMode
)

// WriteFileAtomically replaces the file at path by a rename. It creates missing parent directories with mode 0700.
func WriteFileAtomically(path string, data []byte, mode fs.FileMode, modePolicy ModePolicy) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replaceFile(path, data, mode, modePolicy)
}
