//go:build unix

package hardlink

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/replace"
	"github.com/sluice/sluice/policy/pathutil"
)

// fileID identifies an inode.
type fileID struct {
	device, inode uint64
}

func getFileID(status *unix.Stat_t) fileID {
	return fileID{device: uint64(status.Dev), inode: status.Ino} //nolint:unconvert // Dev is signed on macOS.
}

// walker visits the regular files of a tree, and follows no symlink.
type walker struct {
	// enterDirectory gets a directory's state from before it was listed, and reports whether to visit its entries.
	enterDirectory func(state marker, entries []fs.DirEntry) bool
	visitFile      func(path string, status *unix.Stat_t)
	// skipsDirectory reports whether to go on after err from listing the directory at path.
	skipsDirectory func(path string, err error) bool
}

func (w *walker) walk(ctx context.Context, path string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	subdirectories, err := w.visitDirectory(path)
	if err != nil && !isGone(err) && !w.skipsDirectory(path, err) {
		return err
	}
	for _, subdirectory := range subdirectories {
		err = w.walk(ctx, subdirectory)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visitDirectory(path string) (subdirectories []string, err error) {
	state := readMarker(path)
	directory, entries, err := listDirectory(path)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	if !w.enterDirectory(state, entries) {
		return nil, nil
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if entry.IsDir() {
			subdirectories = append(subdirectories, child)
		}
		if !entry.Type().IsRegular() {
			continue
		}
		status, err := replace.StatAt(directory, entry.Name())
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		w.visitFile(child, status)
	}
	return subdirectories, nil
}

// linkedFile is one name of an inode that has several.
type linkedFile struct {
	path      string
	id        fileID
	linkCount int
	size      int64
	isGitData bool
}

// sentinel is a candidate for installRule.sentinelPatterns.
type sentinel struct {
	marker
	patternIndex int
	mtime        int64
}

// installScan is the result of reading every inode of an install directory.
type installScan struct {
	*install
	newMarkers []marker
	linked     []linkedFile
	// leftovers are the temporary files of a run that is copying, or that was killed while it did.
	leftovers []string
	// isChanging is set if a directory had just changed, so that an installer may still be adding links.
	isChanging bool

	markerPaths map[string]bool
	directories []marker
	sentinels   []sentinel
}

func scanInstall(ctx context.Context, target *install, progress *progress) (*installScan, error) {
	scan := &installScan{install: target, markerPaths: map[string]bool{}}
	for _, name := range target.rule.markers {
		scan.addMarker(readMarker(filepath.Join(target.path, name)))
	}
	if target.rule.listMarkers != nil {
		for _, name := range target.rule.listMarkers(target.path) {
			scan.addMarker(readMarker(filepath.Join(target.path, name)))
		}
	}
	rootState := readMarker(target.path)
	tree := walker{
		enterDirectory: func(state marker, entries []fs.DirEntry) bool {
			progress.addScanned(len(entries))
			scan.addDirectory(state)
			return true
		},
		visitFile: scan.addFile,
		skipsDirectory: func(path string, err error) bool {
			// A command could chmod a directory of this user's, and then reach the files in it.
			var status unix.Stat_t
			return isInaccessible(err) && (unix.Lstat(path, &status) != nil || int(status.Uid) != os.Geteuid())
		},
	}
	err := tree.walk(ctx, target.path)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(scan.sentinels, func(first, second sentinel) int {
		return cmp.Or(cmp.Compare(first.patternIndex, second.patternIndex), cmp.Compare(second.mtime, first.mtime))
	})
	for _, sentinel := range scan.sentinels[:min(len(scan.sentinels), target.rule.sentinelCount)] {
		scan.newMarkers = append(scan.newMarkers, sentinel.marker)
	}
	// The first file that can be a sentinel changes one of the directories.
	if len(scan.sentinels) == 0 && target.rule.isGitData() {
		for _, directory := range scan.directories {
			scan.addMarker(directory)
		}
	}
	if len(scan.newMarkers) == 0 {
		scan.newMarkers = []marker{rootState}
	}
	return scan, nil
}

func (s *installScan) getRelativePath(path string) string {
	return strings.TrimPrefix(path[len(s.path):], "/")
}

// addMarker keeps the earliest state of each path.
func (s *installScan) addMarker(state marker) {
	if !s.markerPaths[state.path] {
		s.markerPaths[state.path] = true
		s.newMarkers = append(s.newMarkers, state)
	}
}

func (s *installScan) addDirectory(state marker) {
	s.isChanging = s.isChanging || state.isRacy
	if indexOfMatch(s.rule.markerPatterns, s.getRelativePath(state.path)) >= 0 {
		s.addMarker(state)
	}
	s.directories = append(s.directories, state)
}

func (s *installScan) addFile(path string, status *unix.Stat_t) {
	if strings.HasPrefix(filepath.Base(path), temporaryPrefix) {
		s.leftovers = append(s.leftovers, path)
		return
	}
	patternIndex := indexOfMatch(s.rule.sentinelPatterns, s.getRelativePath(path))
	if patternIndex >= 0 {
		s.sentinels = append(s.sentinels, sentinel{newMarker(path, status), patternIndex, status.Mtim.Nano()})
	}
	if status.Nlink > 1 && isModifiable(path, status) {
		s.linked = append(s.linked, linkedFile{
			path:      path,
			id:        getFileID(status),
			linkCount: int(status.Nlink),
			size:      status.Size,
			isGitData: s.rule.isGitData(),
		})
	}
}

// isModifiable reports whether a process of this user can write or chmod the file at path.
func isModifiable(path string, status *unix.Stat_t) bool {
	err := unix.Access(path, unix.W_OK)
	return err == nil || (!errors.Is(err, unix.EROFS) && int(status.Uid) == os.Geteuid())
}

// FindProject returns the Git work tree that contains path. If there is none below home, it returns fallback.
func FindProject(path, home, fallback string) string {
	for ancestor := range pathutil.Ancestors(path) {
		if pathutil.Within(home, ancestor) {
			break
		}
		if readMarker(filepath.Join(ancestor, ".git")).inode != 0 {
			return ancestor
		}
	}
	return fallback
}

// findNames returns the paths in project of each inode in ids. A nested repository is another project.
func findNames(
	ctx context.Context, project string, ids map[fileID]bool, progress *progress,
) (map[fileID][]string, error) {
	names := map[fileID][]string{}
	tree := walker{
		enterDirectory: func(state marker, entries []fs.DirEntry) bool {
			progress.addScanned(len(entries))
			isRepository := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
				return entry.Name() == ".git" && entry.IsDir()
			})
			return state.path == project || !isRepository
		},
		visitFile: func(path string, status *unix.Stat_t) {
			id := getFileID(status)
			if ids[id] {
				names[id] = append(names[id], path)
			}
		},
		// A name that is not found counts as outside the project.
		skipsDirectory: func(string, error) bool { return true },
	}
	err := tree.walk(ctx, project)
	return names, err
}

// FindNames returns the paths in project of the file that status describes.
func FindNames(ctx context.Context, project string, status *unix.Stat_t) ([]string, error) {
	id := getFileID(status)
	names, err := findNames(ctx, project, map[fileID]bool{id: true}, new(progress))
	return names[id], err
}
