package checkpoint

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/fsguard/checkpoint/internal/objects"
	"github.com/sluice/sluice/policy/workspace"
)

const (
	// MaxAge is how long a run is kept, and how long a project's store outlasts its last run.
	MaxAge = 30 * 24 * time.Hour
	// MaxHistoryBytes bounds the records and the content that only earlier states need. The last change is always kept.
	MaxHistoryBytes = 2 << 30

	// A collection runs after collectionInterval, or when the store has grown by collectionGrowthBytes.
	collectionInterval    = 24 * time.Hour
	collectionGrowthBytes = MaxHistoryBytes / 8
)

// collectIfDue needs the lock.
func (s *Store) collectIfDue() error {
	now := time.Now()
	if now.Sub(time.Unix(s.counters.CollectionTime, 0)) < collectionInterval &&
		s.counters.AddedBytes < collectionGrowthBytes {
		return nil
	}
	s.counters.CollectionTime = now.Unix()
	s.counters.AddedBytes = 0
	deleteExpiredStores(filepath.Dir(s.dir), now)
	return s.collect(now.Add(-MaxAge), MaxHistoryBytes)
}

// collect deletes the runs that started before oldest or that exceed maxBytes, and the content that only they need.
func (s *Store) collect(oldest time.Time, maxBytes int64) error {
	runs, records, err := s.readRuns()
	if err != nil {
		return err
	}
	live := map[workspace.Digest]bool{}
	for _, entry := range s.index.All() {
		live[entry.Content] = true
	}
	firstKept := len(records)
	var keptBytes int64
	hasKeptChange := false
	for position, run := range slices.Backward(runs) {
		added, addedBytes, err := listContents(run, live)
		if err != nil {
			return err
		}
		keptBytes += addedBytes + int64(len(records[run.firstRecord]))
		isExpendable := run.Start.Before(oldest) || (keptBytes > maxBytes && hasKeptChange)
		isRunning := func(run *Run) bool { return run.End.IsZero() }
		if isExpendable && !slices.ContainsFunc(runs[:position+1], isRunning) {
			break
		}
		hasKeptChange = hasKeptChange || len(run.changeRecords) > 0
		firstKept = run.firstRecord
		for _, digest := range added {
			live[digest] = true
		}
	}
	if firstKept > 0 {
		if err := s.history.Replace(records[firstKept:]...); err != nil {
			return err
		}
	}
	objectStore, err := objects.Open(s.dir)
	if err != nil {
		return err
	}
	defer objectStore.Close()
	return objectStore.Collect(func(digest workspace.Digest) bool { return live[digest] })
}

// listContents returns the content that run refers to and that is not in known, and the size of that and its records.
func listContents(run *Run, known map[workspace.Digest]bool) (digests []workspace.Digest, byteCount int64, err error) {
	seen := map[workspace.Digest]bool{}
	for _, record := range run.changeRecords {
		byteCount += int64(len(record))
		err = errors.Join(err, workspace.DecodeChanges(record, func(change *workspace.Change) {
			for _, entry := range []workspace.Entry{change.Before, change.After} {
				if hasContent(entry) && !known[entry.Content] && !seen[entry.Content] {
					seen[entry.Content] = true
					digests = append(digests, entry.Content)
					byteCount += entry.Size
				}
			}
		}))
	}
	return digests, byteCount, err
}

// deleteExpiredStores deletes the stores in parent that have had no run for MaxAge.
func deleteExpiredStores(parent string, now time.Time) {
	entries, _ := os.ReadDir(parent) // the next collection tries again
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		if info, err := os.Stat(filepath.Join(dir, countersFile)); err != nil || now.Sub(info.ModTime()) < MaxAge {
			continue
		}
		if lock, _ := tryLock(filepath.Join(dir, countersFile), 0); lock != nil {
			_ = deleteContents(dir) // the next collection tries again
			releaseLock(lock)
		}
	}
}

// deleteContents deletes the index first, so that a kill leaves none that refers to missing content. It keeps the
// counters, so that run numbers are not used again.
func deleteContents(dir string) error {
	for _, name := range []string{indexFile, historyFile} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return objects.Delete(dir)
}

// Clear deletes all of the project's checkpoints.
func (s *Store) Clear(ctx context.Context) error {
	return s.withLock(ctx, func() error { return deleteContents(s.dir) })
}
