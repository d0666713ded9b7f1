package hostenv

import (
	"os"
	"path/filepath"
	"time"
)

// Marker is a flag that one run stores for later runs, as an empty directory under [Host.StateDir].
// The zero value is never set and stores nothing.
type Marker struct {
	path string
	ttl  time.Duration
}

// Marker returns the marker for subject in the directory named kind. With a ttl of 0 it never expires.
// All markers of one kind must have the same ttl. A nil host returns the zero value.
func (h *Host) Marker(kind, subject string, ttl time.Duration) Marker {
	if h == nil {
		return Marker{}
	}
	return Marker{path: filepath.Join(h.StateDir(), kind, hashFileName(subject)), ttl: ttl}
}

// WritableMarker is set once a sandboxed command could write dir.
// Later policies distrust the symlinks and executables in such a directory. The marker is never removed:
// the files outlive any timeout, and a directory that is missing now can be moved back.
func (h *Host) WritableMarker(dir string) Marker { return h.Marker("writable", dir, 0) }

// UnguardedMarker is set once a sandboxed command could write path while no Git configuration there was protected.
func (h *Host) UnguardedMarker(path string) Marker { return h.Marker("unguarded", path, 0) }

// IsSet reports whether the marker is set and has not expired.
func (m Marker) IsSet() bool {
	info, err := os.Stat(m.path)
	return err == nil && (m.ttl == 0 || time.Since(info.ModTime()) < m.ttl)
}

// Set sets the marker, or restarts its TTL. For a marker with a TTL it also removes the expired ones of its kind.
func (m Marker) Set() error {
	if m.path == "" {
		return nil
	}
	if err := os.MkdirAll(m.path, 0o700); err != nil || m.ttl == 0 {
		return err
	}
	if err := os.Chtimes(m.path, time.Time{}, time.Now()); err != nil {
		return err
	}
	m.removeExpiredSiblings()
	return nil
}

// removeExpiredSiblings is best effort: an expired marker that remains has no effect.
func (m Marker) removeExpiredSiblings() {
	dir := filepath.Dir(m.path)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if sibling := (Marker{path: filepath.Join(dir, entry.Name()), ttl: m.ttl}); !sibling.IsSet() {
			sibling.Clear()
		}
	}
}

// Clear removes the marker.
func (m Marker) Clear() { _ = os.Remove(m.path) }
