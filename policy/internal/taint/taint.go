// Package taint identifies the paths that a sandboxed command could have written, in this run or an earlier one.
// Outside the sandbox, sluice executes no tainted program, and follows no symlink out of a tainted directory.
package taint

import (
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// maxConfigBytes is the size limit of [Checker.ReadConfig].
const maxConfigBytes = 1 << 20

// Checker evaluates paths against the current grants and the state markers of earlier runs.
// It is safe for concurrent use if it has no cache.
type Checker struct {
	host                *hostenv.Host
	paths               *pathrule.RuleSet
	projectRoot         string
	isProjectRepository bool

	// Both caches are nil if caching is disabled.
	statCache   pathutil.StatCache
	markerCache map[string]bool
}

// NewChecker returns a Checker without a cache. paths may belong to a Builder that is still in use.
func NewChecker(host *hostenv.Host, paths *pathrule.RuleSet, projectRoot string) *Checker {
	return &Checker{host: host, paths: paths, projectRoot: projectRoot}
}

// WithCache returns a copy of c that examines each path and marker only once. It is for use by one goroutine.
func (c *Checker) WithCache(statCache pathutil.StatCache) *Checker {
	cached := *c
	cached.statCache = statCache
	cached.markerCache = map[string]bool{}
	return &cached
}

// DisableCache makes later calls examine the file system again.
func (c *Checker) DisableCache() {
	c.statCache = nil
	c.markerCache = nil
}

// SetProjectIsRepository records that the project is a Git work tree, which is tainted whatever its grant.
func (c *Checker) SetProjectIsRepository() { c.isProjectRepository = true }

// IsTainted reports whether a sandboxed command could have written path, which is free of symlinks.
func (c *Checker) IsTainted(path string) bool { return c.findTaintedRoot(path, nil) != "" }

// IsTrustedPath reports whether path is absolute, and neither its target nor a symlink on the way is tainted.
func (c *Checker) IsTrustedPath(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	target := c.statCache.Resolve(path)
	return !c.IsTainted(target.Path) &&
		!slices.ContainsFunc(target.Links, func(link pathutil.Link) bool { return c.IsTainted(link.Path) })
}

// IsUntrustedSymlink reports whether a sandboxed command could have created link in order to reach a target outside
// its writable directory. pendingWritable holds read/write grants that are not yet among the rules.
func (c *Checker) IsUntrustedSymlink(link pathutil.Link, target string, pendingWritable map[string]bool) bool {
	root := c.findTaintedRoot(filepath.Dir(link.Path), pendingWritable)
	return root != "" && !pathutil.Within(target, root)
}

// findTaintedRoot returns the nearest ancestor of path that is or was a writable grant, or "".
func (c *Checker) findTaintedRoot(path string, pendingWritable map[string]bool) string {
	for directory := range pathutil.Ancestors(path) {
		grant := c.paths.GetGrant(directory)
		switch {
		case pendingWritable[directory]:
			return directory
		case grant != nil && grant.Level == pathrule.ReadWrite && grant.Backing == pathrule.BackingHost:
			return directory
		case grant != nil && grant.Tainted:
			return directory
		case !c.host.ContainsHome(directory) && c.wasWritable(directory):
			return directory
		case grant != nil && grant.Source.Origin == settings.FromSystem && grant.Level == pathrule.ReadOnly:
			return ""
		case directory == c.projectRoot && !c.host.ContainsHome(directory) && (c.isProjectRepository || grant == nil):
			return directory
		}
	}
	return ""
}

// wasWritable reports whether directory was a writable grant of an earlier run.
func (c *Checker) wasWritable(directory string) bool {
	isMarked, isCached := c.markerCache[directory]
	if !isCached {
		isMarked = c.host.WritableMarker(directory).IsSet()
		if c.markerCache != nil {
			c.markerCache[directory] = isMarked
		}
	}
	return isMarked
}

// ResolveDiscovered resolves a path that sluice discovered. It reports false if the path must not be granted or read:
// it contains the home directory, is under /proc or /dev, or resolves through an untrusted symlink.
func (c *Checker) ResolveDiscovered(path string) (pathutil.ResolvedPath, bool) {
	target := c.statCache.Resolve(path)
	hasUntrustedSymlink := slices.ContainsFunc(target.Links, func(link pathutil.Link) bool {
		return c.IsUntrustedSymlink(link, target.Path, nil)
	})
	isKernelPath := pathutil.Within(target.Path, "/proc") || pathutil.Within(target.Path, "/dev")
	return target, !hasUntrustedSymlink && target.Err == nil && !c.host.ContainsHome(target.Path) && !isKernelPath
}

// ReadConfig returns the content of a discovered file, or nil if it is missing, unreadable, larger than 1 MiB,
// or rejected by [Checker.ResolveDiscovered].
func (c *Checker) ReadConfig(path string) []byte {
	if !c.statCache.Exists(path) {
		return nil
	}
	target, isSafe := c.ResolveDiscovered(path)
	if !isSafe {
		return nil
	}
	content, _ := pathutil.ReadRegularFile(target.Path, maxConfigBytes)
	return content
}
