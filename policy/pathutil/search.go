package pathutil

import (
	"os"
	"path/filepath"
)

// SearchPath returns the first path to name in directories for which isMatch is true, or "".
// Unlike [os/exec.LookPath], it does not read the PATH of this process.
func SearchPath(directories []string, name string, isMatch func(path string) bool) string {
	if name == "" {
		return ""
	}
	for _, directory := range directories {
		path := filepath.Join(directory, name)
		if isMatch(path) {
			return path
		}
	}
	return ""
}

// IsExecutableFile reports whether path resolves to a regular file with an execute permission bit.
func IsExecutableFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
