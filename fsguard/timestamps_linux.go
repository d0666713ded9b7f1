package fsguard

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
)

// renewalMargin is how long before its expiry a cache entry gets a new time.
const renewalMargin = 24 * time.Hour

// TimestampFilter finds the updates of a cache entry's time that can be omitted. An overlay copies the whole file
// for one, so a build would otherwise duplicate every entry that it reads.
type TimestampFilter []expiringOverlay

type expiringOverlay struct {
	policy.ExpiringCache
	step mount.Step
}

// NewTimestampFilter returns nil if none of caches is an overlay. It must follow [Guard.MountOverlays].
func (g *Guard) NewTimestampFilter(caches []policy.ExpiringCache) (filter TimestampFilter) {
	for _, cache := range caches {
		for _, step := range g.Plan.Steps {
			if step.LayerDir != "" && step.Path == cache.ResolvedPath {
				filter = append(filter, expiringOverlay{cache, step})
			}
		}
	}
	return filter
}

// CanOmitUpdate reports whether path is an entry that only the host's cache has, and that is not about to expire.
func (f TimestampFilter) CanOmitUpdate(path string) bool {
	for _, overlay := range f {
		name, isEntry := strings.CutPrefix(path, overlay.Path+"/")
		if !isEntry || !filepath.IsLocal(name) || pathutil.Exists(overlay.step.LocateInUpperLayer(name)) {
			continue
		}
		info, err := os.Lstat(filepath.Join(overlay.ResolvedPath, name))
		return err == nil && info.Mode().IsRegular() && time.Since(info.ModTime()) < overlay.EntryLifetime-renewalMargin
	}
	return false
}
