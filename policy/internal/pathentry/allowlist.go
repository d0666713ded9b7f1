package pathentry

import (
	"slices"

	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// clipToAllowlists returns the denials, and the parts of the grants that are inside every managed allowlist.
// It also returns the read-only requests that it excluded, wholly or in part.
func clipToAllowlists(constraints *managed.Constraints, requests []request) (retained, excludedReadOnly []request) {
	if constraints.IsEmpty() {
		return requests, nil
	}
	for _, original := range requests {
		parts := []string{original.target.Path}
		if original.level != pathrule.Denied {
			for _, allowlist := range constraints.PathAllowlists(original.Key) {
				parts = intersectTrees(parts, allowlist)
			}
		}
		if original.level == pathrule.ReadOnly && !slices.Contains(parts, original.target.Path) {
			excludedReadOnly = append(excludedReadOnly, original)
		}
		for _, part := range parts {
			if part == original.target.Path {
				retained = append(retained, original)
				continue
			}
			if isOverriddenAt(part, original, requests) {
				continue
			}
			clipped := original
			clipped.target = pathutil.Resolve(part)
			clipped.target.Links = original.target.Links
			clipped.isClipped = true
			if clipped.target.Path == part {
				retained = append(retained, clipped)
			}
		}
	}
	return retained, excludedReadOnly
}

// isOverriddenAt reports whether another request takes precedence over original at path, which is under original.
func isOverriddenAt(path string, original request, requests []request) bool {
	return slices.ContainsFunc(requests, func(other request) bool {
		return pathutil.Within(path, other.target.Path) && pathutil.Within(other.target.Path, original.target.Path) &&
			(other.target.Path != original.target.Path || other.level < original.level)
	})
}

// intersectTrees returns the roots of the directory trees that are under a path in first and a path in second.
func intersectTrees(first, second []string) []string {
	var roots []string
	appendContained := func(paths, containers []string) {
		for _, path := range paths {
			if pathutil.WithinAny(path, containers) && !slices.Contains(roots, path) {
				roots = append(roots, path)
			}
		}
	}
	appendContained(first, second)
	appendContained(second, first)
	return roots
}
