package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/filelock"
	"github.com/sluice/sluice/fsguard/mount"
)

// layerPrefix starts the name of a layer directory, and carries the version of its format.
// Version 1 had numbered directories.
const layerPrefix = "layer-v2-"

var readBootID = sync.OnceValues(func() ([]byte, error) { return os.ReadFile("/proc/sys/kernel/random/boot_id") })

// cacheLayer is a project's current upper layer for one of the host's caches.
type cacheLayer struct {
	spec     mount.OverlaySpec
	lowerUID int
	lowerGID int
}

// selectLayer returns the layer for the host's cache at path, and discards the earlier ones. They lie beside store.
func (s *Project) selectLayer(path, store string) (cacheLayer, error) {
	const mask = unix.STATX_INO | unix.STATX_BTIME | unix.STATX_UID | unix.STATX_GID
	var lower unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, mask, &lower); err != nil {
		return cacheLayer{}, &fs.PathError{Op: "statx", Path: path, Err: err}
	}
	bootID, err := readBootID()
	if err != nil {
		return cacheLayer{}, err
	}
	layerDir := filepath.Join(filepath.Dir(store), formatLayerName(bootID, &lower))
	discardObsoleteLayers(layerDir, store, s.trashDir)
	return cacheLayer{
		spec:     mount.OverlaySpec{Path: path, LayerDir: layerDir},
		lowerUID: int(lower.Uid),
		lowerGID: int(lower.Gid),
	}, nil
}

// needsIDMapping reports whether root uses another user's cache. Root's commands cannot override file modes.
func (l cacheLayer) needsIDMapping() bool { return l.lowerUID != 0 && os.Geteuid() == 0 }

// isInUse reports whether a sandbox has the layer mounted.
func (l cacheLayer) isInUse() bool {
	dir, err := filelock.Open(l.spec.LayerDir, unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	filelock.Release(dir)
	return false
}

// formatLayerName names the upper layer for one boot and one lower directory.
//
// A layer is never synced, so after a crash it may hold files with the right name and no content.
// And an overlay keeps the lower directory that it was mounted with, even if the host replaces it.
func formatLayerName(bootID []byte, lower *unix.Statx_t) string {
	identity := fmt.Appendf(nil, "%s %d:%d %d %d.%d",
		bootID, lower.Dev_major, lower.Dev_minor, lower.Ino, lower.Btime.Sec, lower.Btime.Nsec)
	digest := sha256.Sum256(identity)
	return fmt.Sprintf("%s%x", layerPrefix, digest[:8])
}

// discardObsoleteLayers deletes the unlocked siblings of currentLayer, other than store. It may be
// interrupted, so it first moves each to trashDir. A later run retries whatever fails.
func discardObsoleteLayers(currentLayer, store, trashDir string) {
	parent := filepath.Dir(currentLayer)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		if path == currentLayer || path == store {
			continue
		}
		layer, err := filelock.Open(path, unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			continue
		}
		destination, err := moveToTrash(parent, []string{entry.Name()}, trashDir)
		filelock.Release(layer)
		if err == nil {
			go func() { _ = RemoveAll(destination) }()
		}
	}
}
