//go:build unix

package hardlink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/lockwait"
	"github.com/sluice/sluice/policy/textutil"
)

// maxPassCount bounds the passes over install directories in which another program keeps making links.
const maxPassCount = 5

// Options describe one writable tree. All paths are absolute, and Root has no symlink in it.
type Options struct {
	Root string
	// Home is the user's home directory, at which searches in ancestors end.
	Home string
	// RecordDirectory and LockPath must not be writable by commands. All runs of a user share LockPath.
	RecordDirectory string
	LockPath        string
	// IsWritable reports whether the command can write anything in an install directory. Others are left alone.
	IsWritable func(directory string) bool
	// Terminal shows the progress of long work. It may be nil.
	Terminal io.Writer
}

// Unshare replaces each file in the install directories under options.Root that has a name outside its project
// with a private copy. Every path keeps its content and metadata, also if Unshare fails or the process is killed.
// After an error, some files may still be linked, so the command must not start.
func Unshare(ctx context.Context, options Options) error {
	run := &unshareRun{Options: options, progress: new(progress)}
	if options.Terminal != nil {
		stop := run.progress.show(options.Terminal)
		defer stop()
	}
	recordPath := getRecordPath(options.RecordDirectory, options.Root)
	current, hasChanged, err := run.discover(ctx, loadRecord(recordPath))
	if err != nil {
		return fmt.Errorf("search %s for hard links: %w", options.Root, err)
	}
	var pending []*install
	for _, install := range current.installs {
		if !install.isVerified() && options.IsWritable(install.path) {
			install.markers = nil
			pending = append(pending, install)
		}
	}
	if !hasChanged && len(pending) == 0 {
		return nil
	}
	err = run.unshareInstalls(ctx, pending)
	if err != nil {
		return err
	}
	_ = current.save(recordPath) // without it, the next launch scans again
	return nil
}

type unshareRun struct {
	Options
	progress *progress
}

// discover brings the list of install directories in previous, which may be nil, up to date.
func (r *unshareRun) discover(ctx context.Context, previous *record) (current *record, hasChanged bool, err error) {
	finder := discovery{record: previous, root: r.Root, progress: r.progress, visited: map[string]marker{}}
	if previous != nil {
		hasChanged, err = finder.refresh(ctx)
		return previous, hasChanged, err
	}
	finder.record = newRecord()
	enclosing, rule := findEnclosingInstall(r.Root, r.Home)
	if rule != nil {
		finder.addInstall(enclosing, rule)
	}
	err = finder.search(ctx, []string{r.Root})
	return finder.record, true, err
}

// unshareInstalls scans and copies until a scan finds nothing to copy. Only such a scan's markers are recorded.
func (r *unshareRun) unshareInstalls(ctx context.Context, pending []*install) error {
	for passCount := 1; len(pending) > 0; passCount++ {
		scans, err := r.findSharedFiles(ctx, pending)
		if err != nil {
			return err
		}
		pending = nil
		var shared []linkedFile
		var leftovers []string
		for _, scan := range scans {
			if len(scan.linked) > 0 || len(scan.leftovers) > 0 {
				pending = append(pending, scan.install)
				shared = append(shared, scan.linked...)
				leftovers = append(leftovers, scan.leftovers...)
			} else if !scan.isChanging {
				scan.markers = scan.newMarkers
			}
		}
		if len(pending) == 0 {
			break
		}
		if passCount == maxPassCount {
			return &textutil.HintError{
				Err:  fmt.Errorf("%s still has hard links outside the project after copying", pending[0].path),
				Hint: "wait until the program that installs there has finished",
			}
		}
		err = r.copyWithLock(ctx, shared, leftovers)
		if err != nil {
			return err
		}
		// Otherwise the copying itself would make the next scan's markers racy.
		time.Sleep(timestampGranularity)
	}
	return nil
}

// findSharedFiles scans installs, and leaves in each result only the files that have a name outside their project.
func (r *unshareRun) findSharedFiles(ctx context.Context, installs []*install) ([]*installScan, error) {
	var scans []*installScan
	scansByProject := map[string][]*installScan{}
	for _, install := range installs {
		scan, err := scanInstall(ctx, install, r.progress)
		if errors.Is(err, fs.ErrPermission) {
			return nil, &textutil.HintError{
				Err:  fmt.Errorf("check %s for hard links: %w", install.path, err),
				Hint: "make that directory readable with chmod u+rx",
			}
		}
		if err != nil {
			return nil, fmt.Errorf("check %s for hard links: %w", install.path, err)
		}
		scans = append(scans, scan)
		if len(scan.linked) == 0 {
			continue
		}
		// The other names of a Git object belong to another repository, wherever that is.
		project := install.path
		if !install.rule.isGitData() {
			project = FindProject(install.path, r.Home, r.Root)
		}
		scansByProject[project] = append(scansByProject[project], scan)
	}
	for project, projectScans := range scansByProject {
		err := r.dropInternalLinks(ctx, project, projectScans)
		if err != nil {
			return nil, err
		}
	}
	return scans, nil
}

// dropInternalLinks removes the files from scans whose names all lie in project.
func (r *unshareRun) dropInternalLinks(ctx context.Context, project string, scans []*installScan) error {
	ids := map[fileID]bool{}
	for _, scan := range scans {
		for _, file := range scan.linked {
			ids[file.id] = true
		}
	}
	names, err := findNames(ctx, project, ids, r.progress)
	if err != nil {
		return err
	}
	for _, scan := range scans {
		scan.linked = slices.DeleteFunc(scan.linked, func(file linkedFile) bool {
			return len(names[file.id]) == file.linkCount
		})
	}
	return nil
}

func (r *unshareRun) copyWithLock(ctx context.Context, files []linkedFile, leftovers []string) error {
	r.progress.isWaiting.Store(true)
	unlock, err := lockCopying(ctx, r.LockPath, lockwait.Timeout)
	r.progress.isWaiting.Store(false)
	if err != nil {
		return fmt.Errorf("lock %s to copy hard-linked files: %w", r.LockPath, err)
	}
	defer unlock()
	for _, path := range leftovers {
		removeLeftover(path)
	}
	r.progress.totalCount.Add(int64(len(files)))
	return copyFiles(ctx, files, r.progress)
}
