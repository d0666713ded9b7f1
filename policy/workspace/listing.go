package workspace

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sluice/sluice/policy/textutil"
)

const (
	// listingHeader starts a cache file. A digest of the root and the key, a snapshot and a CRC-32 follow.
	listingHeader = "sluice-listing 1\n"
	// maxUnsavedChanges is how outdated a cache may be. Listing a few directories again is quicker than writing it.
	maxUnsavedChanges = 16
)

// Listing is the cached set of the paths under a root that match. It revalidates only directories. It does not enter a
// regenerable directory or a .git directory. It is safe for concurrent use.
type Listing struct {
	cacheFile string
	header    []byte
	match     func(path string, isDir bool) bool

	mu       sync.Mutex
	index    Index
	matches  map[string]bool
	isLoaded bool
	hasCache bool
}

// OpenListing returns a listing that is cached in cacheFile, unless that is "". cacheKey identifies match, which must
// be safe for concurrent use; a cache with another key is discarded.
func OpenListing(root, cacheFile, cacheKey string, match func(path string, isDir bool) bool) *Listing {
	header := listingHeader + textutil.Digest([]byte(root+"\x00"+cacheKey))
	l := &Listing{cacheFile: cacheFile, header: []byte(header), match: match, matches: map[string]bool{}}
	l.index.Options = Options{Select: l.selectPath, NamesOnly: true}
	l.index.SetRoots([]string{root})
	return l
}

// IsSkippedByListing reports whether a [Listing] stays out of directory.
func IsSkippedByListing(directory string) bool {
	return filepath.Base(directory) == ".git" || IsRegenerable(directory)
}

func (l *Listing) selectPath(path string, isDir bool) Action {
	switch {
	case isDir && IsSkippedByListing(path):
		return Omit
	case isDir || l.match(path, false):
		return Include
	}
	return Ignore
}

// applyChange updates the index and the matches. The Content of an entry records whether it matches,
// so that a cached directory is not matched again.
func (l *Listing) applyChange(change *Change) {
	l.index.ApplyChange(change)
	if change.After.Content != (Digest{}) {
		l.matches[change.Path] = true
	} else if change.Before.Content != (Digest{}) {
		delete(l.matches, change.Path)
	}
}

func (l *Listing) loadCache() {
	data, _ := os.ReadFile(l.cacheFile) // without it everything is listed
	body, hasHeader := bytes.CutPrefix(data, l.header)
	length := len(body) - crc32.Size
	if hasHeader && length >= 0 && crc32.ChecksumIEEE(body[:length]) == binary.BigEndian.Uint32(body[length:]) {
		l.hasCache = DecodeChanges(body[:length], l.applyChange) == nil
	}
}

// saveCache does nothing while the cache's directory is missing. After any error, the next run only lists more.
func (l *Listing) saveCache() {
	file, err := os.CreateTemp(filepath.Dir(l.cacheFile), "listing")
	if err != nil {
		return
	}
	l.hasCache = true
	data := l.index.AppendSnapshot(slices.Clone(l.header))
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data[len(l.header):]))
	// The checksum makes a sync unnecessary.
	_, err = file.Write(data)
	if errors.Join(err, file.Close()) != nil || os.Rename(file.Name(), l.cacheFile) != nil {
		_ = os.Remove(file.Name())
	}
}

// Refresh returns the absolute paths that match now, sorted.
func (l *Listing) Refresh(ctx context.Context) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	isFirstScan := !l.isLoaded
	if isFirstScan {
		l.isLoaded = true
		l.loadCache()
	}
	changes, err := l.index.Scan(ctx)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		if after := &change.After; after.Exists() && l.match(change.Path, after.Mode.IsDir()) {
			after.Content = Digest{1}
		}
		l.applyChange(&change)
	}
	if l.cacheFile != "" && (!l.hasCache || (isFirstScan && len(changes) > maxUnsavedChanges)) {
		l.saveCache()
	}
	return slices.Sorted(maps.Keys(l.matches)), nil
}

// Watch makes the calls of Refresh after the next cost only what has changed. See [Index.Watch].
func (l *Listing) Watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.index.Watch()
}

// Close stops watching.
func (l *Listing) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.index.Close()
}
