//go:build !linux

package discovery

// isSameMount is true of all paths on a system whose sandbox has no mounts.
func isSameMount(_, _ string) bool { return true }
