package autoexec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/policy/workspace"
)

// listingVersion must change with the logic of isListedPath. A change to the table discards the caches by itself.
const listingVersion = "1"

// Search finds repositories and protected names at any depth.
type Search struct {
	// Roots are free of symlinks and do not contain each other.
	Roots []string
	// CacheDir is the project's state directory.
	CacheDir string
}

// SearchResult is what exists under the roots of a [Search].
type SearchResult struct {
	// Repositories are work trees and bare repositories.
	Repositories []string
	// Rules have no WorkTree. A path can occur more than once.
	Rules []Rule
	// UnreadableDirs are the directories whose mode keeps their owner from listing them.
	UnreadableDirs []string
}

type sharedListing struct {
	*workspace.Listing
	launchCount int
}

// listings lets the launch and the exit of a command, and all commands of a session, use the same listings.
var listings = struct {
	mu          sync.Mutex
	byCacheFile map[string]*sharedListing
}{byCacheFile: map[string]*sharedListing{}}

// openListing returns the listing of root, and adds launchCount to the commands that have used it.
func (s Search) openListing(root string, launchCount int) *workspace.Listing {
	cacheFile := filepath.Join(s.CacheDir, "autoexec-"+textutil.Digest([]byte(root))[:16])
	listings.mu.Lock()
	defer listings.mu.Unlock()
	listing := listings.byCacheFile[cacheFile]
	if listing == nil {
		cacheKey := listingVersion
		for _, name := range listNestedNames() {
			cacheKey += "\x00" + name.Name
		}
		listing = &sharedListing{Listing: workspace.OpenListing(root, cacheFile, cacheKey, isListedPath)}
		listings.byCacheFile[cacheFile] = listing
	}
	listing.launchCount += launchCount
	if launchCount > 0 && listing.launchCount == 2 { // watches would only slow a single command down
		listing.Watch()
	}
	return listing.Listing
}

// RecordLaunch counts a command. From the second one in a process, a search costs only what has changed.
func (s Search) RecordLaunch() {
	for _, root := range s.Roots {
		s.openListing(root, 1)
	}
}

// CloseListings frees the memory and the watches of the searches whose CacheDir is cacheDir.
// A later search loads its cache again.
func CloseListings(cacheDir string) {
	cacheDir = pathutil.Resolve(cacheDir).Path
	listings.mu.Lock()
	defer listings.mu.Unlock()
	for cacheFile, listing := range listings.byCacheFile {
		if filepath.Dir(cacheFile) == cacheDir {
			listing.Close()
			delete(listings.byCacheFile, cacheFile)
		}
	}
}

func isListedPath(path string, isDir bool) bool {
	base := filepath.Base(path)
	return isRepositoryMarker(base) || endsWithNestedName(path, isDir) || (isDir && isUnreadableDir(path))
}

func isRepositoryMarker(name string) bool {
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "HEAD")
}

func isUnreadableDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && info.Mode()&0o500 != 0o500
}

// Run returns what exists now.
func (s Search) Run() (SearchResult, error) {
	var result SearchResult
	for _, root := range s.Roots {
		paths, err := s.openListing(root, 0).Refresh(context.Background())
		if err != nil && !errors.Is(err, errors.ErrUnsupported) { // Windows runs no command
			return result, fmt.Errorf("search %s for repositories and protected files: %w", root, err)
		}
		for _, path := range paths {
			if isRepositoryMarker(filepath.Base(path)) && path != root && gitrepo.IsRepository(filepath.Dir(path)) {
				result.Repositories = append(result.Repositories, filepath.Dir(path))
			}
			if isUnreadableDir(path) {
				result.UnreadableDirs = append(result.UnreadableDirs, path)
			}
			result.Rules = append(result.Rules, MatchRules(root, path)...)
		}
	}
	return result, nil
}

// MatchRules is [MatchRules] for the root that contains path.
func (s Search) MatchRules(path string) []Rule {
	for _, root := range s.Roots {
		if pathutil.Within(path, root) {
			return MatchRules(root, path)
		}
	}
	return nil
}

// Covers reports whether the search enters directory.
func (s Search) Covers(directory string) bool {
	for ancestor := range pathutil.Ancestors(directory) {
		if slices.Contains(s.Roots, ancestor) {
			return true
		}
		if workspace.IsSkippedByListing(ancestor) {
			break
		}
	}
	return false
}
