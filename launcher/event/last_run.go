package event

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// lastRunName is a symlink in a project's state directory. Its target is the record, which needs no data block.
	lastRunName = "last-run"
	// lastRunFormat has a version, the sandbox's id and the start time in Unix nanoseconds.
	lastRunFormat = "1 %s %d"
)

// LastRun identifies the latest command that was started in a project.
type LastRun struct {
	// Run is the Event.Run of its sandbox.
	Run   string
	Start time.Time
}

// Contains reports whether e happened in the command's sandbox since the command started.
func (r LastRun) Contains(e Event) bool { return e.Run == r.Run && !e.Time.Before(r.Start) }

// Write atomically records r in projectStateDir.
func (r LastRun) Write(projectStateDir string) error {
	path := filepath.Join(projectStateDir, lastRunName)
	record := fmt.Sprintf(lastRunFormat, r.Run, r.Start.UnixNano())
	temporaryPath := path + " " + record
	err := os.Symlink(record, temporaryPath)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(os.MkdirAll(projectStateDir, 0o700), os.Symlink(record, temporaryPath))
	}
	if err != nil {
		return err
	}
	return os.Rename(temporaryPath, path)
}

// ReadLastRun returns the record in projectStateDir. It reports false if there is none.
func ReadLastRun(projectStateDir string) (LastRun, bool) {
	record, _ := os.Readlink(filepath.Join(projectStateDir, lastRunName)) // an empty record does not parse
	var run string
	var startNanoseconds int64
	_, err := fmt.Sscanf(record, lastRunFormat, &run, &startNanoseconds)
	return LastRun{Run: run, Start: time.Unix(0, startNanoseconds)}, err == nil
}
