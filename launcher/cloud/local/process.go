package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/supervisor"
	"github.com/sluice/sluice/launcher/internal/detach"
	"github.com/sluice/sluice/launcher/internal/usersocket"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	pollInterval      = 5 * time.Millisecond
	heartbeatInterval = 5 * time.Second
	// transitionTimeout bounds the start or the stop of a supervisor.
	transitionTimeout = time.Minute
	logName           = "supervisor.log"
)

// Connect implements [cloud.Backend].
func (b *Backend) Connect(ctx context.Context, name string, _ cloud.ReportProgress) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, transitionTimeout)
	defer cancel()
	var exited <-chan error // nil unless a supervisor that this call has started is running
	for ctx.Err() == nil {
		if _, err := b.readRecord(name); err != nil {
			return nil, err
		}
		if conn, err := usersocket.Dial(b.getStateDir(name), supervisor.SocketName); err == nil {
			return conn, nil
		}
		if exited == nil && !b.isActive(name) {
			exited = b.startSupervisor(name)
		}
		select {
		case err := <-exited:
			if err != nil {
				return nil, err
			}
			exited = nil // another has taken the lock
		case <-time.After(pollInterval):
		}
	}
	return nil, fmt.Errorf("start the session %s: %w", name, ctx.Err())
}

// startSupervisor returns the channel that receives the result of the new process.
func (b *Backend) startSupervisor(name string) <-chan error {
	exited := make(chan error, 1)
	go func() {
		logPath := filepath.Join(b.getStateDir(name), logName)
		err := runDetached(logPath, append(b.serveArgs[:len(b.serveArgs):len(b.serveArgs)], name))
		if _, hasFailed := errors.AsType[*exec.ExitError](err); hasFailed {
			output, _ := os.ReadFile(logPath) // err remains without it
			err = fmt.Errorf("the session did not start: %w: %s", err, output)
		}
		exited <- err
	}()
	return exited
}

func runDetached(logPath string, args []string) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, err := detach.NewCommand(args...)
	if err != nil {
		return err
	}
	cmd.Stderr = log
	return cmd.Run()
}

// Serve runs the supervisor of the session name. It returns nil at once if the session has one.
func (b *Backend) Serve(ctx context.Context, name string, newReporter sessiond.NewReporter) error {
	stored, err := b.readRecord(name)
	if err != nil {
		return err
	}
	lock := b.newActiveLock(name)
	defer lock.Close()
	if isLocked, err := lock.TryLock(); !isLocked {
		return err
	}
	recordPath := filepath.Join(b.getStateDir(name), recordName)
	stored, err = readRecordFile(recordPath) // another supervisor may have come and gone
	if err != nil {
		return err
	}
	b.endOpenInterval(&stored)
	usage := &stored.Usage
	usage.Intervals = append(usage.Intervals, cloud.Interval{Start: time.Now()})
	_ = writeRecordFile(recordPath, stored) // on a full disk, the user must still be able to free space
	if err := os.WriteFile(lock.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	go func() {
		for now := range heartbeat.C {
			_ = os.Chtimes(lock.Path(), now, now) // after a kill, less time is then counted
		}
	}()
	copyDir := b.getCopyDir(stored.Spec)
	if err := os.MkdirAll(copyDir, 0o700); err != nil {
		return err
	}
	err = supervisor.Serve(ctx, supervisor.Config{
		Spec:        stored.Spec,
		Root:        filepath.Join(pathutil.Resolve(copyDir).Path, stored.Spec.Project),
		StateDir:    b.getStateDir(name),
		RuntimeDir:  b.getStateDir(name),
		NewReporter: newReporter,
	})
	usage.Intervals[len(usage.Intervals)-1].End = time.Now()
	usage.StorageBytes = store.MeasureDiskUsage(copyDir)
	return errors.Join(err, writeRecordFile(recordPath, stored), os.Truncate(lock.Path(), 0))
}

// Stop implements [cloud.Backend].
func (b *Backend) Stop(ctx context.Context, name string) error {
	if _, err := b.readRecord(name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transitionTimeout)
	defer cancel()
	for b.isActive(name) {
		// Until the supervisor listens, the lock's file can have the ID of one that was killed.
		if conn, err := usersocket.Dial(b.getStateDir(name), supervisor.SocketName); err == nil {
			text, _ := os.ReadFile(b.newActiveLock(name).Path()) // the next round tries again
			signalProcess(strings.TrimSpace(string(text)))
			conn.Close()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("stop the session %s: %w", name, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

func signalProcess(pidText string) {
	pid, _ := strconv.Atoi(pidText)
	if process, err := os.FindProcess(pid); pid > 1 && err == nil {
		_ = process.Signal(syscall.SIGTERM) // it may have exited
	}
}
