// Package pathutil compares paths, resolves symlinks, and reads and writes files that a sandboxed command may have
// replaced. It is not a supported API.
package pathutil

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Separator is [filepath.Separator] as a string.
const Separator = string(filepath.Separator)

// Within reports whether path is dir or a descendant of it. Both must be clean.
func Within(path, dir string) bool {
	suffix, hasPrefix := strings.CutPrefix(path, dir)
	return hasPrefix && (suffix == "" || suffix[0] == filepath.Separator || strings.HasSuffix(dir, Separator))
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// Ancestors yields a clean path and then each of its parent directories, up to the root.
func Ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) {
			rootLength := len(filepath.VolumeName(path)) + 1
			if len(path) <= rootLength {
				return
			}
			path = path[:max(strings.LastIndexByte(path, filepath.Separator), rootLength)]
		}
	}
}

// FoldCase normalizes case and Unicode form, so that paths that are equal on a macOS volume are equal strings.
func FoldCase(path string) string { return strings.ToLower(norm.NFD.String(path)) }
