package quarantine

import (
	"bytes"
	"io/fs"
)

// EntryType is the type of a file system entry.
type EntryType int

// The entry types.
const (
	Absent EntryType = iota
	RegularFile
	Symlink
	// Opaque is an entry whose content cannot be stored: a special, unreadable or oversized file.
	Opaque
)

// Entry is the state of one path.
type Entry struct {
	Type EntryType
	Perm fs.FileMode
	// Content is a file's data, a symlink's target, or an opaque entry's stamp.
	Content []byte

	changeTime int64 // ctime, in nanoseconds
}

// IsExecutable reports whether the entry is a file that Git would record as executable.
func (e Entry) IsExecutable() bool { return e.Type == RegularFile && e.Perm&0o111 != 0 }

func (e Entry) equal(other Entry) bool {
	return e.Type == other.Type && e.IsExecutable() == other.IsExecutable() && bytes.Equal(e.Content, other.Content)
}

// equalIgnoringLineEnds is equal for a file that Git may have converted.
func (e Entry) equalIgnoringLineEnds(other Entry) bool {
	e.Content = normalizeLineEnds(e.Content)
	other.Content = normalizeLineEnds(other.Content)
	return e.equal(other)
}

func normalizeLineEnds(content []byte) []byte {
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
}

// withContent returns a regular file with the entry's permissions.
func (e Entry) withContent(content []byte) Entry {
	if e.Type != RegularFile {
		e.Perm = 0o644
	}
	return Entry{Type: RegularFile, Perm: e.Perm, Content: content}
}
