package pathutil

import (
	"io/fs"
	"os"
	"time"
)

// Two writes within one step of a file system's clock get the same modification time.
const (
	timestampResolution       = 20 * time.Millisecond
	coarseTimestampResolution = 2 * time.Second // for file systems that store whole seconds
)

// FileStamp identifies one version of a file. It must be taken before the file is read.
type FileStamp struct {
	info fs.FileInfo // nil if stat failed
	// ambiguous is set if a later write could get the same modification time.
	ambiguous bool
}

// ReadFileStamp returns the stamp of the file at path, which may be missing.
func ReadFileStamp(path string) FileStamp {
	info, err := os.Stat(path)
	if err != nil {
		return FileStamp{}
	}
	resolution := timestampResolution
	if info.ModTime().Nanosecond() == 0 {
		resolution = coarseTimestampResolution
	}
	return FileStamp{info: info, ambiguous: time.Since(info.ModTime()).Abs() < resolution}
}

// Exists reports whether stat succeeded.
func (s FileStamp) Exists() bool { return s.info != nil }

// Equal reports whether the two stamps identify the same version.
func (s FileStamp) Equal(other FileStamp) bool {
	if s.info == nil || other.info == nil {
		return s.info == nil && other.info == nil
	}
	return os.SameFile(s.info, other.info) &&
		s.info.ModTime().Equal(other.info.ModTime()) &&
		s.info.Size() == other.info.Size() &&
		s.info.Mode() == other.info.Mode()
}

// IsStale reports whether the file at path may have changed since the stamp was taken.
func (s FileStamp) IsStale(path string) bool {
	return s.ambiguous || !s.Equal(ReadFileStamp(path))
}
