//go:build unix

package pathutil

import (
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// IsReadable reports whether the permissions of path let this user read it.
func IsReadable(path string) bool { return unix.Access(path, unix.R_OK) == nil }

// IsWritable reports whether the permissions of path let this user write it.
func IsWritable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func replaceFile(path string, data []byte, mode fs.FileMode, modePolicy ModePolicy) error {
	if modePolicy == KeepMode {
		return renameio.WriteFile(path, data, mode)
	}
	// renameio.WriteFile always keeps the permissions of an existing file.
	file, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
