// Package checkpoint records what each command changes in a project, and restores the earlier state.
//
//	store := checkpoint.Open(host, projectRoot)
//	recording, err := store.Begin(ctx, checkpoint.Spec{Roots: []string{projectRoot}, Program: "make"})
//	// the command runs
//	run, err := recording.End(ctx)
//	recording.Release()
//
// The store holds an index of the project, the content of every indexed file, and a history of the changes that scans
// have found. A run is the part of that history between its start and its end. Writes are not intercepted, so a change
// that another program makes during a run belongs to that run too.
//
// Guarantee: the store stays valid if a process is killed or the disk is full, and damaged content is never restored.
// Not covered: regenerable directories, files above [MaxFileBytes], special files, owners and extended attributes.
// It is not a supported API.
package checkpoint

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/fsguard/checkpoint/internal/recordfile"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/lockwait"
	"github.com/sluice/sluice/policy/workspace"
)

// The entries of a store's directory, beside those of package objects.
const (
	// countersFile is also the store's lock.
	countersFile = "counters"
	indexFile    = "index"
	historyFile  = "history"
	// activeDir has a locked file for each run whose processes may still change the project.
	activeDir = "active"
)

// lockTimeout allows for another run's first checkpoint of a large project.
const lockTimeout = 2 * time.Minute

// Store is the checkpoints of one project. It is safe for concurrent use, also by several processes.
type Store struct {
	host *hostenv.Host
	// root is the project's root, and dir the store's directory.
	root, dir string

	mu       sync.Mutex
	lock     *os.File
	counters counters
	index    workspace.Index
	// indexLog is a snapshot of index, of snapshotBytes, and the changes since.
	indexLog      recordfile.File
	snapshotBytes int64
	history       recordfile.File
}

// counters is the content of countersFile. Its loss costs only an early collection.
type counters struct {
	LastRunID int64
	// AddedBytes is the growth since the collection at the Unix time CollectionTime.
	AddedBytes, CollectionTime int64
}

// Open returns the store of the project at root. It does not access the file system.
func Open(host *hostenv.Host, root string) *Store {
	dir := host.CheckpointsDir(root)
	s := &Store{host: host, root: root, dir: dir}
	s.indexLog.Path = filepath.Join(dir, indexFile)
	s.history.Path = filepath.Join(dir, historyFile)
	s.index.Options.Select = s.selectPath
	return s
}

// Root returns the project's root.
func (s *Store) Root() string { return s.root }

// Watch makes later checkpoints cost only what has changed. It suits a process that takes many.
func (s *Store) Watch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.Watch()
}

// Close releases the store's files. A later call of a method opens them again.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.Close()
	s.indexLog.Close()
	s.history.Close()
}

// withLock runs operate while no other process uses the store, and saves the counters if it changes them.
func (s *Store) withLock(ctx context.Context, operate func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.acquireLock(ctx); err != nil {
		return err
	}
	defer releaseLock(s.lock)
	data := make([]byte, binary.Size(s.counters))
	_, _ = s.lock.ReadAt(data, 0) // a new file has zeros
	if _, err := binary.Decode(data, binary.BigEndian, &s.counters); err != nil {
		return err
	}
	loaded := s.counters
	err := operate()
	if s.counters != loaded {
		err = errors.Join(err, s.saveCounters())
	}
	return err
}

func (s *Store) saveCounters() error {
	data, err := binary.Append(nil, binary.BigEndian, s.counters)
	if err == nil {
		_, err = s.lock.WriteAt(data, 0)
	}
	return err
}

func (s *Store) acquireLock(ctx context.Context) error {
	path := filepath.Join(s.dir, countersFile)
	return lockwait.Acquire(ctx, path, lockTimeout, func() (isLocked bool, err error) {
		s.lock, err = tryLock(path, os.O_CREATE)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.MkdirAll(filepath.Join(s.dir, activeDir), 0o700)
			if err == nil {
				s.lock, err = tryLock(path, os.O_CREATE)
			}
		}
		return s.lock != nil, err
	})
}
