//go:build unix

package store

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
)

// ListUsage lists what is kept for the project at root.
func ListUsage(host *hostenv.Host, root string) []Usage {
	state := host.ProjectState(root)
	usages := []Usage{{Path: "/tmp", Dir: filepath.Join(state, "tmp")}}
	if varTmpStore := filepath.Join(state, hostenv.VarTmpStore); pathutil.Exists(varTmpStore) {
		usages = append(usages, Usage{Path: host.VarTmpDir, Dir: varTmpStore})
	}
	entries, _ := os.ReadDir(filepath.Join(state, policy.CachesDir))
	for _, entry := range entries {
		path, _ := url.PathUnescape(entry.Name())
		usages = append(usages, Usage{Path: path, Dir: filepath.Join(state, policy.CachesDir, entry.Name())})
	}
	for i := range usages {
		usages[i].Bytes = MeasureDiskUsage(usages[i].Dir)
	}
	return usages
}

// MeasureDiskUsage adds up the space that a tree takes.
func MeasureDiskUsage(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := d.Info(); err == nil && !d.IsDir() {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}

// Clean deletes what is kept for the project at root, or for every project if root is "".
// It leaves a project that is in use, and returns how many of those there were.
func Clean(host *hostenv.Host, root string) (busyCount int, err error) {
	dirs := []string{host.ProjectState(root)}
	if root == "" {
		parent := filepath.Dir(dirs[0])
		entries, _ := os.ReadDir(parent)
		dirs = nil
		for _, entry := range entries {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	trash := filepath.Join(filepath.Dir(host.ProjectsDir()), "trash")
	for _, dir := range dirs {
		if moveErr := moveProjectToTrash(dir, trash); errors.Is(moveErr, unix.EWOULDBLOCK) {
			busyCount++
		} else if !errors.Is(moveErr, fs.ErrNotExist) {
			err = errors.Join(err, moveErr)
		}
	}
	return busyCount, errors.Join(err, RemoveAll(trash))
}
