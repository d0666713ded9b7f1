package discovery

import (
	"time"
)

// ExpiringCache is a cache whose tool updates the time of each entry that it uses.
type ExpiringCache struct {
	// Path is the tool's name for the cache, and ResolvedPath that without symlinks.
	Path, ResolvedPath string
	// EntryLifetime is the age above which the tool deletes an entry.
	EntryLifetime time.Duration
}

func (t *Tools) addExpiringCache(path string, definition *tool) {
	if definition.entryLifetime != 0 {
		target, _ := t.ctx.Taint.ResolveDiscovered(path) // an unsafe path has no overlay
		cache := ExpiringCache{Path: path, ResolvedPath: target.Path, EntryLifetime: definition.entryLifetime}
		t.expiringCaches = append(t.expiringCaches, cache)
	}
}

// ListExpiringCaches returns the expiring caches of the selected tools.
func (t *Tools) ListExpiringCaches() []ExpiringCache { return t.expiringCaches }
