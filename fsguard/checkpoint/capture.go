package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/fsguard/checkpoint/internal/objects"
	"github.com/sluice/sluice/fsguard/internal/progress"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

const (
	// MaxFileBytes is the size above which a file's content is not stored. Git's packs have no limit.
	MaxFileBytes = 100 << 20
	// MaxCheckpointBytes bounds the content that one checkpoint reads.
	MaxCheckpointBytes = 8 << 30
	maxCaptureThreads  = 4
	// minWatchedIndexBytes is the size of about 5,000 entries. Above it, watching a run is quicker than a second scan.
	minWatchedIndexBytes = 300 << 10
)

// ErrTooLarge means that a project exceeds [Spec.MaxEntries] or [MaxCheckpointBytes].
var ErrTooLarge = errors.New("the project is too large")

var errUnreadable = errors.New("the file cannot be read")

// captureOptions are the circumstances of one checkpoint.
type captureOptions struct {
	// roots replaces the directories to cover, unless it is nil.
	roots      []string
	maxEntries int
	terminal   io.Writer
	// hasLiveSandbox is set if a command may be changing the project, or its quarantine has not finished.
	hasLiveSandbox bool
}

// hasContent reports whether the store has the content of entry.
func hasContent(entry workspace.Entry) bool {
	return entry.Exists() && !entry.Mode.IsDir() && !entry.Has(workspace.Omitted)
}

// isSameState reports whether a user could not tell two entries of one path apart.
func isSameState(first, second workspace.Entry) bool {
	if first.Has(workspace.Omitted) || second.Has(workspace.Omitted) {
		return first.Mode == second.Mode && first.Size == second.Size && first.ModTime == second.ModTime &&
			first.Inode == second.Inode
	}
	return first.Exists() == second.Exists() && first.Mode == second.Mode && first.Content == second.Content
}

// capture brings the index up to date, and appends what changed and then records to the history. It needs the lock.
// The order of its writes keeps the store valid after a kill: objects, the history, and then the index.
func (s *Store) capture(ctx context.Context, options captureOptions, records ...[]byte) ([]workspace.Change, error) {
	if err := s.loadIndex(); err != nil {
		return nil, err
	}
	knownRoots := s.index.Roots()
	if options.roots == nil && len(knownRoots) == 0 {
		options.roots = []string{s.root}
	}
	hasNewRoots := options.roots != nil && !slices.Equal(options.roots, knownRoots)
	if hasNewRoots {
		s.index.SetRoots(options.roots)
	}
	if options.maxEntries > 0 && s.snapshotBytes > minWatchedIndexBytes {
		s.index.Watch()
	}
	s.index.Options.MaxEntries = options.maxEntries
	changes, err := s.index.Scan(ctx)
	if errors.Is(err, workspace.ErrTooManyEntries) {
		err = fmt.Errorf("%w: it has more than %d files", ErrTooLarge, options.maxEntries)
	}
	if err == nil {
		err = s.storeContents(ctx, changes, options)
	}
	visible := listVisibleChanges(changes, knownRoots)
	if len(visible) > 0 {
		records = slices.Insert(records, 0, workspace.AppendChanges([]byte{changesRecord}, visible))
	}
	if err == nil && len(records) > 0 {
		s.counters.AddedBytes += int64(len(records[0]))
		err = s.history.Append(records...)
	}
	if err == nil && (hasNewRoots || len(changes) > 0) {
		err = s.saveChanges(changes, hasNewRoots)
	}
	if err != nil {
		s.index.Invalidate()
		if hasNewRoots {
			s.indexLog.Close() // the file has the earlier roots
		}
		return nil, err
	}
	return visible, nil
}

// listVisibleChanges returns the changes that belong in the history. The first listing of a root is not a change.
func listVisibleChanges(changes []workspace.Change, knownRoots []string) []workspace.Change {
	var visible []workspace.Change
	for _, change := range changes {
		for _, entry := range []*workspace.Entry{&change.Before, &change.After} {
			if entry.Has(workspace.Stub) {
				*entry = workspace.Entry{}
			}
		}
		if !isSameState(change.Before, change.After) && pathutil.WithinAny(change.Path, knownRoots) {
			visible = append(visible, change)
		}
	}
	return visible
}

// storeContents completes the After entry of each of changes, and stores its content.
func (s *Store) storeContents(ctx context.Context, changes []workspace.Change, options captureOptions) error {
	pending, err := s.planContents(changes, options)
	if err != nil || len(pending) == 0 {
		return err
	}
	// This precedes the reads: a run that it omits has finished its checks, so none of its unchecked content is left.
	coverage := quarantine.LoadCoverage(s.host)
	objectStore, err := objects.Open(s.dir)
	if err != nil {
		return err
	}
	defer objectStore.Close()
	batch, err := objectStore.NewBatch(len(pending))
	if err != nil {
		return err
	}
	defer batch.Discard()
	var nextIndex atomic.Int64
	defer progress.Show(options.terminal, func() string {
		return fmt.Sprintf("taking a checkpoint: %d of %d files", min(int(nextIndex.Load()), len(pending)), len(pending))
	})()
	group, ctx := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), maxCaptureThreads, len(pending)) {
		group.Go(func() error {
			for index := int(nextIndex.Add(1)) - 1; index < len(pending); index = int(nextIndex.Add(1)) - 1 {
				if err := cmp.Or(ctx.Err(), storeContent(batch, pending[index])); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	flagUncheckedContents(pending, coverage)
	s.counters.AddedBytes += batch.AddedBytes.Load()
	if objectStore.HasTooManyPacks() {
		s.counters.CollectionTime = 0
	}
	return batch.Commit()
}

// planContents sets the flags of each After entry, and returns the changes whose content must be read.
func (s *Store) planContents(changes []workspace.Change, options captureOptions) ([]*workspace.Change, error) {
	listStubs := sync.OnceValue(func() map[string]bool { return listStubPaths(s.host) })
	var pending []*workspace.Change
	var pendingBytes int64
	for index := range changes {
		change := &changes[index]
		after := &change.After
		mayBeStub := after.Exists() && (!change.Before.Exists() || change.Before.Has(workspace.Stub))
		if mayBeStub && options.hasLiveSandbox && (after.Mode.IsDir() || after.Size == 0) && listStubs()[change.Path] {
			after.Flags |= workspace.Stub
		}
		if !hasContent(*after) {
			continue
		}
		if _, gitName := s.splitGitPath(change.Path); after.Size > MaxFileBytes && !isGitObject(gitName) {
			after.Flags |= workspace.Omitted
			continue
		}
		pending = append(pending, change)
		pendingBytes += after.Size
	}
	if pendingBytes > MaxCheckpointBytes {
		return nil, fmt.Errorf("%w: a checkpoint would copy more than %d GiB", ErrTooLarge, MaxCheckpointBytes>>30)
	}
	return pending, nil
}

// flagUncheckedContents sets Provisional on each stored content that the quarantine may still revert.
func flagUncheckedContents(changes []*workspace.Change, coverage quarantine.Coverage) {
	for _, change := range changes {
		after := &change.After
		isNew := !isSameState(change.Before, *after) || change.Before.Has(workspace.Provisional)
		if isNew && coverage.IsUnchecked(change.Path, after.Mode, after.Content) {
			after.Flags |= workspace.Provisional
		}
	}
}

// storeContent sets change.After.Content. It fails only if the store does; a file that cannot be read is Omitted.
func storeContent(batch *objects.Batch, change *workspace.Change) (err error) {
	after := &change.After
	if after.Mode&fs.ModeSymlink != 0 {
		var target string
		target, err = readSymlink(change.Path)
		if err == nil {
			after.Content, err = batch.AddBytes([]byte(target))
			return err
		}
	} else {
		var file sourceFile
		file, err = openFile(change.Path)
		if err == nil {
			defer file.close()
			after.Content, err = batch.AddFile(file, after.Size)
			if !errors.Is(err, errUnreadable) {
				return err
			}
		}
	}
	before := change.Before
	if hasContent(before) && before.Inode == after.Inode && before.Size == after.Size && before.ModTime == after.ModTime {
		after.Content = before.Content // only its mode has changed
	} else {
		after.Flags |= workspace.Omitted | workspace.Racy
	}
	return nil
}
