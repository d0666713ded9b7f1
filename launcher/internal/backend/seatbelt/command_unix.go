//go:build unix

package seatbelt

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/unconfined"
)

// command is a process with its staged files and its quarantine monitor.
type command struct {
	*unconfined.Process
	config       *backend.Config
	env          backend.Environment
	limitations  []backend.Limitation
	staged       *fsguard.Staged
	monitor      *quarantine.Monitor
	closeMonitor func() error
	hasExited    atomic.Bool
}

// prepare writes profile and the generated files, and records the quarantine baseline.
func (c *command) prepare(spec *backend.Spec, profile string) (err error) {
	c.staged, err = fsguard.Stage(spec.Policy.Host, spec.Files, profile)
	if err != nil {
		return err
	}
	c.monitor, err = quarantine.Start(spec.Policy.Host, spec.Files, c.config.Quarantine)
	if err != nil {
		return err
	}
	c.closeMonitor = sync.OnceValue(c.monitor.Close)
	return c.monitor.RecordBaseline()
}

// close releases whatever prepare acquired.
func (c *command) close() (err error) {
	if c.closeMonitor != nil {
		err = c.closeMonitor()
	}
	if c.staged != nil {
		err = errors.Join(err, c.staged.Close())
	}
	return err
}

func (c *command) isFinished() bool { return c.hasExited.Load() && !c.HasGroupMembers() }

func (c *command) Wait() (syscall.WaitStatus, error) {
	status, err := c.Process.Wait()
	if c.HasGroupMembers() {
		c.config.ReportError(c.monitor.Check()) // the monitor keeps running for the background processes
	} else {
		c.config.ReportError(c.closeMonitor())
	}
	c.env.ReleaseCredentials()
	c.hasExited.Store(true)
	return status, err
}

func (c *command) Limitations() []backend.Limitation { return c.limitations }

// The following methods serve the quarantine monitor. There are no mounts to adjust.

func (*command) Unmount([]string) error     { return nil }
func (*command) MountReadOnly(string) error { return nil }
func (*command) Retain(int)                 {}
func (c *command) Kill()                    { c.Signal(syscall.SIGKILL) }
