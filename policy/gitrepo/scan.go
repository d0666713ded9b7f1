package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// ListTopLevel returns the work trees and bare repositories among root and its direct subdirectories.
// It follows no symlink.
func ListTopLevel(root string) []string {
	directories := []string{root}
	entries, _ := os.ReadDir(root) // an unreadable directory has no entry to probe
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != ".git" {
			directories = append(directories, filepath.Join(root, entry.Name()))
		}
	}
	return slices.DeleteFunc(directories, func(directory string) bool { return !IsRepository(directory) })
}

// IsRepository reports whether directory is a work tree or a Git directory.
func IsRepository(directory string) bool {
	return pathutil.Exists(filepath.Join(directory, ".git")) || IsGitDir(directory)
}

// knownListHeader starts a list of repositories, whose paths are separated by NUL bytes.
const knownListHeader = "sluice-repositories 1"

// ReadKnownList returns the repositories that earlier scans stored in file. It reports false if there is no list.
func ReadKnownList(file string) ([]string, bool) {
	content, _ := os.ReadFile(file) // a missing list has no header
	fields := strings.Split(string(content), "\x00")
	if fields[0] != knownListHeader {
		return nil, false
	}
	return fields[1:], true
}

// FormatKnownList returns the content of a file for [ReadKnownList].
func FormatKnownList(repositories []string) []byte {
	return []byte(strings.Join(append([]string{knownListHeader}, repositories...), "\x00"))
}
