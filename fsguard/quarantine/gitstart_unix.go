//go:build unix

package quarantine

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/autoexec"
)

// Existing project files are mounted read-only until the command starts Git, which may have to replace them.
// Git's environment includes a FIFO as a configuration file, so Git blocks on reading it, before it changes
// anything, until the mounts are lifted. A command gains nothing by opening the FIFO itself: from then on its
// changes are quarantined.

// GitStartDir returns the directory to mount at [autoexec.GitStartDir], or "" if no mount waits for Git.
func (m *Monitor) GitStartDir() string {
	isMounted := func(rule autoexec.Rule) bool { return rule.MountedUntilGit }
	if m.state.Scope.PrivateHooksDir == "" && !slices.ContainsFunc(m.state.Scope.Rules, isMounted) {
		return ""
	}
	return filepath.Join(m.journal.path, "git-start")
}

func (m *Monitor) createGitStartFIFO() error {
	directory := m.GitStartDir()
	if directory == "" {
		return nil
	}
	if err := os.Mkdir(directory, 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("mkfifo", unix.Mkfifo(filepath.Join(directory, autoexec.GitStartFile), 0o600))
}

func openGitStartReader(directory string) (*os.File, error) {
	return os.OpenFile(filepath.Join(directory, autoexec.GitStartFile), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

func (m *Monitor) awaitGitStart() {
	path := filepath.Join(m.GitStartDir(), autoexec.GitStartFile)
	writer, err := os.OpenFile(path, os.O_WRONLY, 0) // blocks until there is a reader
	if err != nil {
		m.reporter.OnError(err)
		return
	}
	defer writer.Close()
	select {
	case <-m.stopWatching:
		return
	default:
	}
	err = m.runPass(m.liftMounts)
	err = errors.Join(err, replaceGitStartFIFO(path))
	if err != nil {
		m.reporter.OnError(err)
	}
	writer.Close()
	m.releaseLateReaders(path + retiredSuffix)
}

// retiredSuffix marks the FIFO's second name, by which it stays reachable after an empty file has replaced it.
const retiredSuffix = ".retired"

func replaceGitStartFIFO(path string) error {
	if err := errors.Join(os.Link(path, path+retiredSuffix), os.WriteFile(path+".new", nil, 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// releaseLateReaders unblocks a process that looked the FIFO up before it was replaced, and opened it afterwards.
func (m *Monitor) releaseLateReaders(path string) {
	for {
		select {
		case <-m.stopWatching:
			return
		case <-time.After(pollInterval):
		}
		if writer, err := os.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			writer.Close()
		}
	}
}

// liftMounts records the state of the mounted project files, and then lets the command change them.
func (m *Monitor) liftMounts() {
	var targets []*target
	paths := m.createPrivateHooks()
	for _, t := range m.state.ProjectFiles {
		if !t.Mounted {
			continue
		}
		if _, err := m.captureTarget(t); err != nil {
			continue // one that is too large to restore stays read-only
		}
		m.captureBaseline(t)
		t.Mounted = false
		targets = append(targets, t)
		paths = append(paths, t.Path)
	}
	if err := errors.Join(m.pinSettings(), m.journal.save(m.state)); err != nil {
		m.reportError(err)
		for _, t := range targets {
			t.Mounted = true
		}
		return
	}
	m.reportError(m.sandbox.Unmount(paths))
}
