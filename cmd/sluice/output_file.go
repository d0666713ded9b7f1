package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/policy"
)

// openOutputFile recreates the file name, so that it is not written through a link that an earlier command left.
// createdPath is "" for a pipe or a device, which it only opens.
func openOutputFile(options policy.Options, name string) (file *os.File, createdPath string, _ error) {
	info, err := os.Lstat(name)
	exists := err == nil
	path := filepath.Clean(name)
	isPipe := exists && info.Mode()&os.ModeNamedPipe != 0
	if isPipe || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/") {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		return file, "", err
	}
	if exists && !info.Mode().IsRegular() {
		return nil, "", errors.New(name + " is a symlink or a directory")
	}
	p, err := policy.Locate(options)
	if err != nil {
		return nil, "", err
	}
	path, err = p.ResolveOutputPath(name)
	if err != nil {
		return nil, "", err
	}
	file, err = fsguard.RecreateNoFollow(path)
	return file, path, err
}
