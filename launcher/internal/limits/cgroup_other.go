//go:build !linux

package limits

// FindCgroupParent returns "", because only Linux has cgroups.
func FindCgroupParent() string { return "" }
