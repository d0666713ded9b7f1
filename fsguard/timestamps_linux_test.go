package fsguard

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy"
)

func TestOnlyUpdatesOfRecentHostEntriesAreOmitted(t *testing.T) {
	step := mount.Step{Op: mount.Overlay, Path: t.TempDir(), LayerDir: t.TempDir()}
	for path, age := range map[string]time.Duration{
		step.Path + "/00/recent":             2 * time.Hour,
		step.Path + "/00/expiring":           100 * time.Hour,
		step.Path + "/00/copied":             2 * time.Hour,
		step.LocateInUpperLayer("00/copied"): 2 * time.Hour,
		step.Path + "/../outside":            2 * time.Hour,
	} {
		err := errors.Join(
			os.MkdirAll(filepath.Dir(path), 0o700),
			os.WriteFile(path, nil, 0o600),
			os.Chtimes(path, time.Time{}, time.Now().Add(-age)),
		)
		if err != nil {
			t.Fatal(err)
		}
	}
	guard := &Guard{Plan: mount.Plan{Steps: []mount.Step{step}}}
	cache := policy.ExpiringCache{Path: "/cache", ResolvedPath: step.Path, EntryLifetime: 120 * time.Hour}
	filter := guard.NewTimestampFilter([]policy.ExpiringCache{cache})
	for path, expected := range map[string]bool{
		"/cache/00/recent": true, "/cache/00/expiring": false, "/cache/00/copied": false, "/cache/00/missing": false,
		"/cache/00": false, "/cache/../outside": false, "/cache2/00/recent": false, "00/recent": false,
	} {
		if actual := filter.CanOmitUpdate(path); actual != expected {
			t.Errorf("CanOmitUpdate(%q) = %t, expected %t", path, actual, expected)
		}
	}
}
