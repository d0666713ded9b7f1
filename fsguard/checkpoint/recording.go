package checkpoint

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/workspace"
)

// heartbeatInterval is the period for updating the time of a run's file in activeDir, which dates its end after a kill.
const heartbeatInterval = time.Second

// ErrEnded is the error of Mark after End.
var ErrEnded = errors.New("the run has ended")

// Spec describes a run.
type Spec struct {
	// Roots are the project's root and, if it lies outside that, its Git directory. They are free of symlinks.
	// Nil keeps those of the last run.
	Roots   []string
	Program string
	// MaxEntries is the number of files and directories above which Begin fails with [ErrTooLarge].
	MaxEntries int
	// Terminal shows the progress of a long checkpoint. It may be nil.
	Terminal io.Writer
}

// Recording is a run that has begun. It is safe for concurrent use.
type Recording struct {
	store *Store
	spec  Spec

	mu sync.Mutex
	id int64
	// activeFile is locked until Release. It is empty until the run has an end record.
	activeFile *os.File
	heartbeat  *time.Timer
	isEnded    bool
	// isReleased is set once no process of the run is left.
	isReleased bool
}

// Outcome is what a run has done.
type Outcome struct {
	RunID int64
	// NextRunID is the run that Mark has started.
	NextRunID int64
	// Loss describes the uncommitted work that the run destroyed, or is "".
	Loss string
}

// Begin takes a checkpoint and starts a run. The caller must call End and Release, in either order.
func (s *Store) Begin(ctx context.Context, spec Spec) (*Recording, error) {
	r := &Recording{store: s, spec: spec}
	if err := s.withLock(ctx, func() error {
		_, err := r.start(ctx, nil)
		return err
	}); err != nil {
		r.removeActiveFile()
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heartbeat = time.AfterFunc(heartbeatInterval, r.recordHeartbeat)
	return r, nil
}

// start returns what its checkpoint found. It needs the store's lock.
// If r has a run already, it ends that with the same checkpoint.
func (r *Recording) start(ctx context.Context, undoes *Selection) ([]workspace.Change, error) {
	s := r.store
	activity, err := s.readActivity(0)
	if err != nil {
		return nil, err
	}
	records := activity.endRecords
	if r.activeFile != nil {
		records = append(records, encodeRun(endRecord, &Run{ID: r.id, End: time.Now()}))
	}
	run := &Run{ID: s.counters.LastRunID + 1, Program: r.spec.Program, Start: time.Now(), Undoes: undoes}
	s.counters.LastRunID = run.ID
	if err := s.saveCounters(); err != nil {
		return nil, err
	}
	activeFile, err := tryLock(s.getActivePath(run.ID), os.O_CREATE)
	if activeFile == nil {
		return nil, errors.Join(err, errors.New("cannot register the run"))
	}
	options := captureOptions{
		roots:          r.spec.Roots,
		maxEntries:     r.spec.MaxEntries,
		terminal:       r.spec.Terminal,
		hasLiveSandbox: activity.hasLiveSandbox || len(activity.deadPaths) > 0,
	}
	changes, err := s.capture(ctx, options, append(records, encodeRun(startRecord, run))...)
	if err != nil {
		removeLockedFile(activeFile)
		return nil, err
	}
	activity.removeDeadFiles()
	r.removeActiveFile()
	r.id = run.ID
	r.activeFile = activeFile
	return changes, nil
}

func (s *Store) getActivePath(runID int64) string {
	return filepath.Join(s.dir, activeDir, strconv.FormatInt(runID, 10))
}

func removeLockedFile(file *os.File) {
	_ = os.Remove(file.Name()) // otherwise the next run removes it
	releaseLock(file)
}

func (r *Recording) removeActiveFile() {
	if r.activeFile != nil {
		removeLockedFile(r.activeFile)
		r.activeFile = nil
	}
}

func (r *Recording) recordHeartbeat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isEnded {
		_ = os.Chtimes(r.activeFile.Name(), time.Time{}, time.Now()) // after a kill, undo then keeps more files
		r.heartbeat.Reset(heartbeatInterval)
	}
}

// Mark ends the run and starts another with the same checkpoint. It returns the outcome of the first.
func (r *Recording) Mark(ctx context.Context) (outcome Outcome, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isEnded {
		return Outcome{}, ErrEnded
	}
	outcome.RunID = r.id
	err = r.store.withLock(ctx, func() error {
		changes, err := r.start(ctx, nil)
		outcome.NextRunID = r.id
		outcome.Loss = r.store.describeLoss(changes)
		return err
	})
	return outcome, err
}

// End takes the final checkpoint. After an error the run counts as interrupted, and a later checkpoint completes it.
func (r *Recording) End(ctx context.Context) (outcome Outcome, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isEnded = true
	r.heartbeat.Stop()
	outcome.RunID = r.id
	s := r.store
	err = s.withLock(ctx, func() error {
		changes, err := r.finish(ctx)
		if err != nil {
			return err
		}
		outcome.Loss = s.describeLoss(changes)
		return s.collectIfDue()
	})
	return outcome, err
}

// finish returns what its checkpoint found. It needs the store's lock.
func (r *Recording) finish(ctx context.Context) (changes []workspace.Change, err error) {
	activity, err := r.store.readActivity(r.id)
	if err == nil {
		options := captureOptions{terminal: r.spec.Terminal, hasLiveSandbox: activity.hasLiveSandbox || !r.isReleased}
		changes, err = r.store.capture(ctx, options, encodeRun(endRecord, &Run{ID: r.id, End: time.Now()}))
	}
	switch {
	case err != nil:
		_ = os.Chtimes(r.activeFile.Name(), time.Time{}, time.Now()) // as in recordHeartbeat
		releaseLock(r.activeFile)
		r.activeFile = nil
	case r.isReleased:
		r.removeActiveFile()
	default:
		err = r.activeFile.Truncate(1)
	}
	return changes, err
}

// Release records that the run has no process left, and that its quarantine has finished.
func (r *Recording) Release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isReleased = true
	if r.isEnded {
		r.removeActiveFile()
	}
}

// activity is the state of the other runs.
type activity struct {
	hasLiveSandbox bool
	// deadPaths are the files of the runs whose supervisor was killed, and endRecords end those that had not ended.
	deadPaths  []string
	endRecords [][]byte
}

// readActivity examines every run but ownID. It needs the lock.
func (s *Store) readActivity(ownID int64) (found activity, _ error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, activeDir))
	if errors.Is(err, os.ErrNotExist) {
		err = os.Mkdir(filepath.Join(s.dir, activeDir), 0o700)
	}
	for _, entry := range entries {
		id, _ := strconv.ParseInt(entry.Name(), 10, 64) // another name is no run's
		if id == ownID {
			continue
		}
		file, lockErr := tryLock(s.getActivePath(id), 0)
		if file == nil {
			found.hasLiveSandbox = found.hasLiveSandbox || lockErr == nil
			continue
		}
		if info, err := file.Stat(); err == nil && info.Size() == 0 {
			end := info.ModTime().Add(2 * heartbeatInterval)
			found.endRecords = append(found.endRecords, encodeRun(endRecord, &Run{ID: id, End: end, Interrupted: true}))
		}
		found.deadPaths = append(found.deadPaths, file.Name())
		releaseLock(file)
	}
	return found, err
}

func (a activity) removeDeadFiles() {
	for _, path := range a.deadPaths {
		_ = os.Remove(path) // a second end record has no effect
	}
}

// refresh takes a checkpoint that belongs to no new run, and ends the runs that were killed. It needs the lock.
func (s *Store) refresh(ctx context.Context, terminal io.Writer) error {
	activity, err := s.readActivity(0)
	if err != nil {
		return err
	}
	options := captureOptions{terminal: terminal, hasLiveSandbox: activity.hasLiveSandbox || len(activity.deadPaths) > 0}
	if _, err := s.capture(ctx, options, activity.endRecords...); err != nil {
		return err
	}
	activity.removeDeadFiles()
	return nil
}
