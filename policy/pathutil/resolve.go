package pathutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxSymlinks is the kernel's limit on the symlinks in one path.
const maxSymlinks = 40

// ErrSymlinkLoop is the error of a path that passes through more symlinks than the kernel follows.
var ErrSymlinkLoop = errors.New("too many levels of symbolic links")

// Link is a symbolic link.
type Link struct {
	Path   string
	Target string
	// Remainder is the part of the path that was still unresolved after the link.
	Remainder string `json:"-"`
}

// IsLastComponent reports whether the link was the last component of the path being resolved.
func (l Link) IsLastComponent() bool { return strings.Trim(l.Remainder, Separator+".") == "" }

// ResolvedPath is the result of resolving the symlinks in a path.
type ResolvedPath struct {
	// Path has no symlinks. Components after a missing one are joined lexically.
	Path string
	// Links are the symlinks that were followed, in order.
	Links  []Link
	Exists bool
	Mode   fs.FileMode
	// Err is set if it is unknown whether the path exists.
	Err error
}

// Entry is the result of lstat and readlink for one path.
type Entry struct {
	Mode fs.FileMode
	// Target is set for a symlink.
	Target string
	Err    error
}

// LstatEntry examines path on the host without following a symlink in its last component.
func LstatEntry(path string) Entry {
	info, err := os.Lstat(path)
	if err != nil {
		return Entry{Err: err}
	}
	entry := Entry{Mode: info.Mode()}
	if entry.Mode&fs.ModeSymlink != 0 {
		entry.Target, entry.Err = os.Readlink(path)
	}
	return entry
}

// Resolve resolves the symlinks in an absolute path on the host.
func Resolve(path string) ResolvedPath { return ResolveWith(path, LstatEntry) }

// ResolveWith resolves the symlinks in an absolute path in the file system that lstat describes.
func ResolveWith(path string, lstat func(string) Entry) ResolvedPath {
	volume := filepath.VolumeName(path)
	resolved := ResolvedPath{Path: volume + Separator, Exists: true, Mode: fs.ModeDir}
	for remainder := filepath.FromSlash(path[len(volume):]); remainder != ""; {
		var name string
		name, remainder, _ = strings.Cut(remainder, Separator)
		if name == "" || name == "." {
			continue
		}
		next := strings.TrimSuffix(resolved.Path, Separator) + Separator + name
		if name == ".." {
			next = filepath.Dir(resolved.Path)
		}
		entry := lstat(next)
		if errors.Is(entry.Err, fs.ErrPermission) {
			resolved.Err = entry.Err
		}
		target := entry.Target
		if target == "" {
			resolved.Path = next
			resolved.Exists = entry.Err == nil
			resolved.Mode = entry.Mode
			continue
		}
		if len(resolved.Links) == maxSymlinks {
			return ResolvedPath{Path: next, Links: resolved.Links, Err: ErrSymlinkLoop}
		}
		resolved.Links = append(resolved.Links, Link{Path: next, Target: target, Remainder: remainder})
		if filepath.IsAbs(target) {
			volume = filepath.VolumeName(target)
			resolved.Path = volume + Separator
			target = target[len(volume):]
		}
		remainder = target + Separator + remainder
	}
	return resolved
}

// StatCache caches [LstatEntry] by path, for a series of paths that share most of their components.
// A nil cache stores nothing, and only a nil cache is safe for concurrent use.
type StatCache map[string]Entry

// Lstat is a cached [LstatEntry]. A path whose parent failed has the parent's error, without a system call.
func (c StatCache) Lstat(path string) Entry {
	if entry, cached := c[path]; cached {
		return entry
	}
	if parent := c[path[:max(strings.LastIndexByte(path, filepath.Separator), 0)]]; parent.Err != nil {
		return parent
	}
	entry := LstatEntry(path)
	if c != nil {
		c[path] = entry
	}
	return entry
}

// Resolve is a cached [Resolve].
func (c StatCache) Resolve(path string) ResolvedPath { return ResolveWith(path, c.Lstat) }

// Exists is a cached [Exists].
func (c StatCache) Exists(path string) bool { return c.Lstat(path).Err == nil }
