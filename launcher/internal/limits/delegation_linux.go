package limits

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupMountPoint = "/sys/fs/cgroup"

// FindCgroupParent returns the directory of a delegated cgroup v2 in which commands can get cgroups, or "".
func FindCgroupParent() string {
	membership, _ := os.ReadFile("/proc/self/cgroup") // the kernel may lack cgroups
	return findCgroupParent(cgroupMountPoint, string(membership))
}

// findCgroupParent considers only the parent of the caller's cgroup: a cgroup that has processes cannot enable
// controllers for its children (cgroups(7)), and a higher one would exempt commands from the limits in between.
func findCgroupParent(mountPoint, membership string) string {
	for line := range strings.Lines(membership) {
		path, isUnified := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "0::/")
		if !isUnified || !filepath.IsLocal(path) {
			continue
		}
		current := filepath.Join(mountPoint, path)
		parent := filepath.Dir(current)
		controllers := readFields(parent, "cgroup.subtree_control")
		hasControllers := slices.Contains(controllers, "memory") && slices.Contains(controllers, "pids")
		if hasControllers && isDelegated(parent) && !hasOwnLimits(current) {
			return parent
		}
	}
	return ""
}

func isDelegated(directory string) bool {
	if os.Geteuid() != 0 {
		return unix.Access(directory, unix.W_OK) == nil &&
			unix.Access(filepath.Join(directory, "cgroup.procs"), unix.W_OK) == nil
	}
	// Root can write to every cgroup, so only systemd's mark shows that no other manager owns this one.
	value := make([]byte, 1)
	_, err := unix.Getxattr(directory, "user.delegate", value)
	return err == nil && value[0] == '1'
}

// hasOwnLimits reports whether a process would leave a limit behind by moving from directory to a sibling.
// It ignores pids.max, which systemd sets on every unit.
func hasOwnLimits(directory string) bool {
	names := []string{"memory.max", "memory.high", "cpu.max", "cpuset.cpus", "io.max"}
	return slices.ContainsFunc(names, func(name string) bool {
		fields := readFields(directory, name)
		return len(fields) > 0 && fields[0] != "max"
	})
}

// readFields returns the words of a cgroup's file. It returns nil if the file's controller is not enabled.
func readFields(directory, name string) []string {
	text, _ := os.ReadFile(filepath.Join(directory, name))
	return strings.Fields(string(text))
}
