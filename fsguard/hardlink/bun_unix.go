//go:build unix

package hardlink

import (
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/replace"
)

const maxLockfileBytes = 32 << 20

// listBunMarkers returns the parent directories of the nested packages in bun.lock, relative to nodeModules.
// Bun's hoisted linker has no state file, so an install that only adds a nested package changes nothing else.
func listBunMarkers(nodeModules string) []string {
	isIsolated := readMarker(filepath.Join(nodeModules, ".bun")).inode != 0
	if isIsolated {
		return nil
	}
	parents := map[string]bool{}
	for _, key := range readBunPackageKeys(filepath.Join(nodeModules, "../bun.lock")) {
		// The key "a/@scope/b" is the package at a/node_modules/@scope/b.
		components := strings.Split(key, "/")
		parent := "."
		for _, component := range components[:len(components)-1] {
			parent = filepath.Join(parent, component)
			if !strings.HasPrefix(component, "@") {
				parent = filepath.Join(parent, "node_modules")
			}
		}
		if strings.Contains(parent, "/") && filepath.IsLocal(parent) && !strings.Contains(parent, "\x00") {
			parents[parent] = true
		}
	}
	return slices.Sorted(maps.Keys(parents))
}

// readBunPackageKeys returns nil for a lockfile that is missing or invalid, since Bun cannot install from it either.
func readBunPackageKeys(path string) []string {
	file, err := replace.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(file, maxLockfileBytes))
	if err != nil {
		return nil
	}
	data, err = hujson.Standardize(data)
	if err != nil {
		return nil
	}
	var lockfile struct {
		Packages map[string]json.RawMessage `json:"packages"`
	}
	err = json.Unmarshal(data, &lockfile)
	if err != nil {
		return nil
	}
	return slices.Collect(maps.Keys(lockfile.Packages))
}
