package diskspace

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// reserveName is a file in the state directory. Its content has no meaning.
	reserveName  = "reserve"
	reserveBytes = 8 << 20
	// setUpBytes is enough for the directories, markers and stubs of a project's first run. The reserve is released
	// in steps of this size, because a command may fill the disk again.
	setUpBytes = 512 << 10
	// refillThresholdBytes is the free space below which the reserve is not allocated.
	refillThresholdBytes = 4 * reserveBytes
)

// ReleaseReserve shrinks the reserve in stateDir until a run's set-up fits, or the reserve is empty.
func ReleaseReserve(stateDir string) {
	path := filepath.Join(stateDir, reserveName)
	for range reserveBytes / setUpBytes {
		if freeBytes, isKnown := measureFreeBytes(stateDir); !isKnown || freeBytes >= setUpBytes {
			return
		}
		info, err := os.Stat(path)
		if err != nil || info.Size() == 0 || os.Truncate(path, max(info.Size()-setUpBytes, 0)) != nil {
			return
		}
	}
}

// RefillReserve allocates the reserve in stateDir if there is space. It ignores errors, since runs work without one.
func RefillReserve(stateDir string) {
	path := filepath.Join(stateDir, reserveName)
	if info, err := os.Stat(path); err == nil && info.Size() >= reserveBytes {
		return
	}
	if freeBytes, _ := measureFreeBytes(stateDir); freeBytes < refillThresholdBytes {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_ = unix.Fallocate(int(file.Fd()), 0, 0, reserveBytes)
}
