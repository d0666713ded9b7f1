package agentrun

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/sluice/sluice/policy/lockwait"
)

// createChannelDir creates a directory in parent, which is locked until the returned file is closed.
// It removes the unlocked ones, which killed processes have left.
func createChannelDir(parent string) (*os.File, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// The lock on parent keeps another process from removing the new directory before that is locked.
	parentLock, err := lockDir(parent, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer parentLock.Close()
	names, _ := parentLock.Readdirnames(0) // a stale directory is harmless
	for _, name := range names {
		if stale, err := lockDir(filepath.Join(parent, name), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			_ = os.RemoveAll(stale.Name())
			stale.Close()
		}
	}
	path, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	return lockDir(path, syscall.LOCK_EX)
}

func lockDir(path string, operation int) (*os.File, error) {
	directory, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := lockwait.LockFile(directory, operation); err != nil {
		directory.Close()
		return nil, err
	}
	return directory, nil
}
