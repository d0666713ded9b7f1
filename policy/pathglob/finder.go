package pathglob

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/policy/workspace"
)

// maxListings bounds the listings that a Finder keeps while the patterns change.
const maxListings = 64

// Finder searches directories, and keeps their listings for later searches. It is safe for concurrent use.
type Finder struct {
	// CacheDir stores the listings. If it is "", nothing is written.
	CacheDir string

	mu         sync.Mutex
	listings   map[string]*workspace.Listing
	isWatching bool
}

// Watch makes repeated searches cost only what has changed.
func (f *Finder) Watch() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isWatching {
		return
	}
	f.isWatching = true
	for _, listing := range f.listings {
		listing.Watch()
	}
}

// Close stops watching.
func (f *Finder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isWatching = false
	f.dropListings()
}

func (f *Finder) dropListings() {
	for _, listing := range f.listings {
		listing.Close()
	}
	f.listings = nil
}

// FindRecursive returns the paths under root that match any of patterns, outside Git and regenerable directories.
func (f *Finder) FindRecursive(root string, patterns []Pattern) ([]string, error) {
	return f.openListing(root, patterns).Refresh(context.Background())
}

func (f *Finder) openListing(root string, patterns []Pattern) *workspace.Listing {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := strings.TrimPrefix(textutil.Digest(fmt.Appendf(nil, "%q %#v", root, patterns)), "sha256:")
	if listing := f.listings[key]; listing != nil {
		return listing
	}
	if f.listings == nil || len(f.listings) == maxListings {
		f.dropListings()
		f.listings = map[string]*workspace.Listing{}
	}
	cacheFile := ""
	if f.CacheDir != "" {
		_ = os.MkdirAll(f.CacheDir, 0o700) // otherwise nothing is cached
		cacheFile = filepath.Join(f.CacheDir, key)
	}
	listing := workspace.OpenListing(root, cacheFile, key, func(path string, isDir bool) bool {
		return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Match(path, isDir) })
	})
	if f.isWatching {
		listing.Watch()
	}
	f.listings[key] = listing
	return listing
}

// FindShallow returns the candidates for p, which is not recursive. It skips the directories that it cannot read.
func (p Pattern) FindShallow() ([]string, error) {
	paths, err := doublestar.Glob(os.DirFS(p.Dir), p.Glob, doublestar.WithNoFollow())
	for index, path := range paths {
		paths[index] = filepath.Join(p.Dir, path)
	}
	return paths, err
}
