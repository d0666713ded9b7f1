// Package workspace keeps an index of a project's files, and finds what has changed since it was last updated.
// Checkpoints, glob rules and the quarantine use it. It is not a supported API.
//
//	changes, err := index.Scan(ctx)
//	index.Apply(changes)
//
// A scan follows no symlink, and reads no file's content. With [Index.Watch] it costs only what has changed.
package workspace

import (
	"crypto/sha256"
	"io/fs"
)

// Status is the metadata by which a change is detected. Its times are in Unix nanoseconds.
type Status struct {
	Mode                fs.FileMode
	Size                int64
	ModTime, ChangeTime int64
	// Inode is never 0 for a path that exists.
	Inode uint64
}

// Exists reports false for the zero value.
func (s Status) Exists() bool { return s.Inode != 0 }

// Digest is the SHA-256 of a file's content or of a symlink's target.
type Digest [sha256.Size]byte

// Flags qualify an entry.
type Flags uint8

// A scan sets the first three flags, and the index's user the others.
const (
	// Racy marks an entry that changed within a clock tick of its scan, so that a second change could have the same
	// status. The next full scan reports it again.
	Racy Flags = 1 << iota
	// Omitted marks a directory whose entries are not indexed, or a file whose content is not stored.
	Omitted
	// Unreadable marks a directory that could not be listed. The index keeps its earlier entries.
	Unreadable
	// Provisional marks an entry that every scan reports again.
	Provisional
	// Stub marks an entry that exists only as a sandbox's mount point.
	Stub
)

// Entry is the state of one path. The zero value means that it does not exist.
type Entry struct {
	Status
	// Content is set by the index's user.
	Content Digest
	Flags   Flags
}

// Has reports whether e has any of flags.
func (e Entry) Has(flags Flags) bool { return e.Flags&flags != 0 }

// Change is a difference between the index and the file system.
type Change struct {
	// Path is absolute.
	Path          string
	Before, After Entry
}
