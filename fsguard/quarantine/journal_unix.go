//go:build unix

package quarantine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/diskspace"
	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/lockwait"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	stateFile  = "state"
	updatesDir = "updates"

	// heartbeatSlack is how long after its last heartbeat a killed run could still have changed a file.
	heartbeatSlack = 10 * time.Second
	// setUpTimeout is how long a journal that has no state yet is left to the run that is creating it.
	setUpTimeout = time.Minute
	// trashDelay leaves the processor to the command's caller first.
	trashDelay = 5 * time.Millisecond
)

// journal is the directory from which another process finishes a run's checks if its supervisor is killed.
// The run holds a lock on it, and its modification time is the run's heartbeat.
type journal struct {
	path string
	lock *os.File
}

func journalsDir(host *hostenv.Host) string { return filepath.Join(host.StateDir(), "journals") }

// lockJournals serializes every change to protected paths among the user's runs.
func lockJournals(host *hostenv.Host) (unlock func(), err error) {
	lock := flock.New(filepath.Join(host.StateDir(), "quarantine.lock"))
	if err := lockwait.Acquire(context.Background(), lock.Path(), 3*lockwait.Timeout, lock.TryLock); err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

func createJournal(host *hostenv.Host, reporter Reporter) (*journal, error) {
	parent := journalsDir(host)
	err := os.MkdirAll(parent, 0o700)
	if err != nil {
		return nil, err
	}
	if diskspace.NeedsMemory(parent) { // a command must start on a full disk, if only to free some space
		parent = diskspace.MemoryDir
		reporter.OnError(errors.New("the state directory is full, so protected files are not checked if the host crashes"))
	}
	path, err := os.MkdirTemp(parent, "sluice")
	if err == nil && parent == diskspace.MemoryDir {
		err = diskspace.LinkRecord(path, journalsDir(host))
	}
	if err != nil {
		return nil, err
	}
	return openJournal(path, 0)
}

// openJournal locks a journal. With flags LOCK_NB it fails if a run is using it.
func openJournal(path string, flags int) (*journal, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	lock, err := os.Open(resolved)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|flags)
	}
	if err != nil {
		lock.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return &journal{path: resolved, lock: lock}, nil
}

func (j *journal) save(state *runState) error {
	data, err := encodeVersioned(state)
	if err != nil {
		return err
	}
	path := filepath.Join(j.path, stateFile)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (j *journal) recordHeartbeat() {
	_ = os.Chtimes(j.path, time.Time{}, time.Now()) // recovery then accepts more changes as the user's
}

// release unlocks explicitly, because the sandbox shares the descriptor.
func (j *journal) release() {
	_ = unix.Flock(int(j.lock.Fd()), unix.LOCK_UN)
	j.lock.Close()
}

func (j *journal) remove() error {
	defer j.release()
	if os.RemoveAll(j.path) == nil {
		return nil
	}
	// The command can write the private configuration directories, and chmod what it puts there.
	_ = filepath.WalkDir(j.path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = nofollow.GrantOwnerAccess(path, 0o700) // RemoveAll reports it
		}
		return nil
	})
	return os.RemoveAll(j.path)
}

// moveToTrash reports whether it has ended the journal by one rename. Removing a directory that was mounted is slow.
func (j *journal) moveToTrash(host *hostenv.Host) bool {
	moved := filepath.Join(host.TrashDir(), filepath.Base(j.path))
	if os.MkdirAll(host.TrashDir(), 0o700) != nil || os.Rename(j.path, moved) != nil {
		return false
	}
	trashed := &journal{path: moved, lock: j.lock}
	time.AfterFunc(trashDelay, func() { _ = trashed.remove() }) // the daily sweep removes what is left
	return true
}

func listJournals(host *hostenv.Host) []string {
	paths, _ := diskspace.ListRecords(journalsDir(host)) // there is none before the first run
	return paths
}

// hasOverlappingRun reports whether another run that has not finished can write the directory of path.
func (m *Monitor) hasOverlappingRun(path string) bool {
	return slices.ContainsFunc(listJournals(m.host), func(other string) bool {
		if filepath.Base(other) == filepath.Base(m.journal.path) {
			return false
		}
		state, err := readVersioned[*runState](filepath.Join(other, stateFile))
		return err != nil || state.Scope.IsWritable(filepath.Dir(path))
	})
}

// update tells a run that sluice itself has given a protected path a new state. Without it, a run would revert an
// approved change, or restore planted content that was present when it started.
type update struct {
	Path  string
	Entry Entry
	// EndedGrant is set instead of Path and Entry when the sender ends.
	EndedGrant *endedGrant
}

// broadcastUpdate sends an update to every journal but the sender's. The caller holds the lock of lockJournals.
func broadcastUpdate(host *hostenv.Host, sender string, u update) error {
	data, err := encodeVersioned(u)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%020d", time.Now().UnixNano())
	for _, path := range listJournals(host) {
		if filepath.Base(path) == filepath.Base(sender) {
			continue
		}
		heartbeat, statErr := os.Stat(path)
		if statErr != nil {
			continue // the run has ended
		}
		_ = os.Mkdir(filepath.Join(path, updatesDir), 0o700) // the write reports it
		writeErr := os.WriteFile(filepath.Join(path, updatesDir, name), data, 0o600)
		if !errors.Is(writeErr, fs.ErrNotExist) {
			err = errors.Join(err, writeErr)
		}
		_ = os.Chtimes(path, time.Time{}, heartbeat.ModTime())
	}
	return err
}

func (j *journal) hasUpdates() bool { return lstat(filepath.Join(j.path, updatesDir)) != nil }

// takeUpdates returns and deletes the updates, oldest first. The caller holds the lock of lockJournals.
func (j *journal) takeUpdates() []update {
	directory := filepath.Join(j.path, updatesDir)
	entries, _ := os.ReadDir(directory) // it exists only while there are updates
	var updates []update
	for _, entry := range entries {
		// A sender that was killed while writing has not made its change either.
		if u, err := readVersioned[update](filepath.Join(directory, entry.Name())); err == nil {
			updates = append(updates, u)
		}
	}
	_ = os.RemoveAll(directory) // applying one again changes nothing
	return updates
}

// Recover finishes the checks of killed runs that could write in the policy's project.
// Call it before the project's files are read.
func Recover(p *policy.Policy, reporter Reporter) error {
	for _, path := range listJournals(p.Host) {
		j, err := openJournal(path, unix.LOCK_NB)
		if err != nil {
			continue // the run is alive, or has just ended
		}
		err = recoverJournal(p, j, reporter)
		j.lock.Close()
		if err != nil {
			return fmt.Errorf("finish the checks of a run that was killed: %w", err)
		}
	}
	return nil
}

func recoverJournal(p *policy.Policy, j *journal, reporter Reporter) error {
	heartbeat, err := j.lock.Stat()
	if err != nil {
		return err
	}
	state, err := readVersioned[*runState](filepath.Join(j.path, stateFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		if time.Since(heartbeat.ModTime()) < setUpTimeout {
			return nil
		}
		return j.remove() // its command never started, or the host lost power
	}
	if err != nil {
		return err
	}
	root := p.Project.Root
	overlaps := state.Scope.IsWritable(root) || pathutil.Within(state.Scope.Project, root)
	if gitDirPath := gitrepo.FindGitDir(root); gitDirPath != "" { // worktrees share a Git directory
		overlaps = overlaps || state.Scope.IsWritable(gitDirPath)
	}
	if !overlaps && lstat(state.Scope.Project) != nil {
		return nil // its findings belong in the summary of a run in that project
	}
	m := newMonitor(p.Host, p.ResolveWithoutGrants(), j, reporter)
	m.state = state
	m.hasBaseline = true
	m.endTime = heartbeat.ModTime().Add(heartbeatSlack)
	for _, directory := range state.GitDirs {
		for _, t := range directory.Targets {
			t.owner = directory
		}
	}
	return m.Close()
}
