// Package local is the cloud backend that needs no cluster: a session is a private copy of the project, with a
// supervisor process on this machine. It is not a supported API.
package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/lockwait"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	recordVersion = 1
	recordName    = "session.json"
	// activeLockName is locked by the supervisor, contains its process ID, and has the time of its last heartbeat.
	activeLockName = "active"
)

// Backend implements [cloud.Backend].
type Backend struct {
	host *hostenv.Host
	// serveArgs, followed by a session's name, make this program call [Backend.Serve].
	serveArgs []string
}

// New returns the backend of the user of host.
func New(host *hostenv.Host, serveArgs ...string) *Backend {
	return &Backend{host: host, serveArgs: serveArgs}
}

// record is the stored state of a session. It outlives the session, for its usage.
type record struct {
	Version int               `json:"version"`
	Spec    cloud.Spec        `json:"spec"`
	Usage   cloud.UsageRecord `json:"usage"`
}

func (b *Backend) getSessionsDir() string {
	return filepath.Join(b.host.StateDir(), "cloud", "sessions")
}
func (b *Backend) getDeletedDir() string { return filepath.Join(b.host.StateDir(), "cloud", "deleted") }

func (b *Backend) getStateDir(name string) string { return filepath.Join(b.getSessionsDir(), name) }

// getCopyDir returns the parent of a session's copy of the project. The state directory is denied to commands.
func (b *Backend) getCopyDir(spec cloud.Spec) string {
	return b.host.ExpandTemplate("$DATA/sluice/cloud/" + spec.Name + "-" + spec.ID)
}

func readRecordFile(path string) (stored record, _ error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && stored.Version != recordVersion {
		err = fmt.Errorf("%s has version %d, which is not supported", path, stored.Version)
	}
	return stored, err
}

func writeRecordFile(path string, stored record) error {
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return pathutil.WriteFileAtomically(path, data, 0o600, pathutil.KeepMode)
}

// readRecord ends the interval of a supervisor that was killed at its last heartbeat.
func (b *Backend) readRecord(name string) (record, error) {
	if err := cloud.CheckName(name); err != nil {
		return record{}, err
	}
	stored, err := readRecordFile(filepath.Join(b.getStateDir(name), recordName))
	if errors.Is(err, fs.ErrNotExist) {
		return stored, fmt.Errorf("%s: %w", name, cloud.ErrNotFound)
	}
	if err == nil && !b.isActive(name) {
		b.endOpenInterval(&stored)
	}
	return stored, err
}

func (b *Backend) endOpenInterval(stored *record) {
	intervals := stored.Usage.Intervals
	heartbeat, err := os.Stat(filepath.Join(b.getStateDir(stored.Spec.Name), activeLockName))
	if last := len(intervals) - 1; last >= 0 && intervals[last].End.IsZero() && err == nil {
		intervals[last].End = heartbeat.ModTime()
	}
}

func (b *Backend) newActiveLock(name string) *flock.Flock {
	return flock.New(filepath.Join(b.getStateDir(name), activeLockName))
}

func (b *Backend) isActive(name string) bool {
	lock := b.newActiveLock(name)
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}

// Create reserves the name. The directory gets it by rename, so that it always has its record.
func (b *Backend) Create(_ context.Context, spec cloud.Spec) error {
	if err := cloud.CheckName(spec.Name); err != nil {
		return err
	}
	staging := filepath.Join(b.getSessionsDir(), "."+spec.ID)
	defer os.RemoveAll(staging)
	usage := cloud.UsageRecord{Name: spec.Name, Created: time.Now()}
	err := writeRecordFile(filepath.Join(staging, recordName), record{Version: recordVersion, Spec: spec, Usage: usage})
	if err == nil {
		err = os.Rename(staging, b.getStateDir(spec.Name))
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w", spec.Name, cloud.ErrExists)
	}
	return err
}

// Get implements [cloud.Backend].
func (b *Backend) Get(_ context.Context, name string) (cloud.Session, error) {
	stored, err := b.readRecord(name)
	session := cloud.Session{Spec: stored.Spec, State: cloud.Stopped, Created: stored.Usage.Created}
	if err == nil && b.isActive(name) {
		session.State = cloud.Active
	}
	return session, err
}

func (b *Backend) listNames() []string {
	entries, _ := os.ReadDir(b.getSessionsDir()) // the first session creates it
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return cloud.CheckName(name) != nil })
}

// List implements [cloud.Backend].
func (b *Backend) List(ctx context.Context) (sessions []cloud.Session, _ error) {
	for _, name := range b.listNames() {
		session, err := b.Get(ctx, name)
		if err == nil {
			sessions = append(sessions, session)
		} else if !errors.Is(err, cloud.ErrNotFound) {
			return nil, err
		}
	}
	return sessions, nil
}

// Delete also removes the checkpoints and caches of the session's copy.
func (b *Backend) Delete(ctx context.Context, name string) error {
	if err := b.Stop(ctx, name); err != nil {
		return err
	}
	stored, err := b.readRecord(name)
	if err != nil {
		return err
	}
	lock := b.newActiveLock(name) // no client can resume it from here on
	defer lock.Close()
	if err := lockwait.Acquire(ctx, lock.Path(), lockwait.Timeout, lock.TryLock); err != nil {
		return err
	}
	copyDir := b.getCopyDir(stored.Spec)
	root := pathutil.Resolve(filepath.Join(copyDir, stored.Spec.Project)).Path
	for _, path := range []string{copyDir, b.host.ProjectState(root), b.host.CheckpointsDir(root)} {
		if err := store.RemoveAll(path); err != nil {
			return err
		}
	}
	stored.Usage.Deleted = time.Now()
	if err := writeRecordFile(filepath.Join(b.getDeletedDir(), stored.Spec.ID+".json"), stored); err != nil {
		return err
	}
	return os.RemoveAll(b.getStateDir(name))
}

// ListUsage counts no memory, since none is allocated, and the size that a copy had when it last stopped.
func (b *Backend) ListUsage(context.Context) (records []cloud.UsageRecord, _ error) {
	entries, _ := os.ReadDir(b.getDeletedDir()) // the first deletion creates it
	for _, entry := range entries {
		stored, err := readRecordFile(filepath.Join(b.getDeletedDir(), entry.Name()))
		if err != nil {
			return nil, err
		}
		records = append(records, stored.Usage)
	}
	for _, name := range b.listNames() {
		stored, err := b.readRecord(name)
		if err == nil {
			records = append(records, stored.Usage)
		} else if !errors.Is(err, cloud.ErrNotFound) {
			return nil, err
		}
	}
	return records, nil
}
