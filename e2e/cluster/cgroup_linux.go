package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "sluice-test-cluster-"
)

// hierarchy is a cgroup v1 hierarchy, and the calling process's cgroup in it.
type hierarchy struct {
	// controllers is a comma-separated list, and the name of the mount point.
	controllers string
	ownDir      string
}

// listHierarchies returns the cgroup v1 hierarchies that have a controller.
func listHierarchies() ([]hierarchy, error) {
	content, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var hierarchies []hierarchy
	for line := range strings.Lines(string(content)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if controllers := fields[1]; controllers != "" && !strings.HasPrefix(controllers, "name=") {
			hierarchies = append(hierarchies, hierarchy{controllers, filepath.Join(cgroupRoot, controllers, fields[2])})
		}
	}
	if len(hierarchies) == 0 {
		return nil, errors.New("the test cluster needs cgroup v1, and this host has only cgroup v2")
	}
	return hierarchies, nil
}

// cgroup is a child of the caller's cgroup in each hierarchy, so the caller's limits apply to the nodes.
type cgroup struct {
	name        string
	hierarchies []hierarchy
	// lock is the directory in the first hierarchy. Its flock shows that the cluster is running.
	lock *os.File
}

// createCgroup also removes the empty cgroups of clusters that were killed.
func createCgroup() (*cgroup, error) {
	hierarchies, err := listHierarchies()
	if err != nil {
		return nil, err
	}
	parentDir := hierarchies[0].ownDir
	existing, _ := filepath.Glob(filepath.Join(parentDir, cgroupPrefix+"*"))
	for _, dir := range existing {
		if stale, err := lockCgroup(filepath.Base(dir), hierarchies); err == nil {
			_ = stale.remove() // the next start tries again
		}
	}
	name := cgroupPrefix + rand.Text()
	if err := os.Mkdir(filepath.Join(parentDir, name), 0o755); err != nil {
		return nil, err
	}
	return lockCgroup(name, hierarchies)
}

func lockCgroup(name string, hierarchies []hierarchy) (*cgroup, error) {
	lock, err := os.Open(filepath.Join(hierarchies[0].ownDir, name))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", lock.Name(), err), lock.Close())
	}
	return &cgroup{name: name, hierarchies: hierarchies, lock: lock}, nil
}

// remove fails while a process is in the cgroup or in a descendant.
func (g *cgroup) remove() error {
	for _, h := range slices.Backward(g.hierarchies) {
		var dirs []string
		_ = filepath.WalkDir(filepath.Join(h.ownDir, g.name), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			if err := os.Remove(dir); err != nil {
				return err
			}
		}
	}
	return g.lock.Close()
}

// enterCgroup moves the process into a descendant of its cgroup, creating each level of names.
func (h hierarchy) enterCgroup(names ...string) error {
	dir := h.ownDir
	for _, name := range names {
		parentDir := dir
		dir = filepath.Join(dir, name)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		// A cpuset accepts no process until it has CPUs and memory nodes.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(parentDir, file))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := errors.Join(err, os.WriteFile(filepath.Join(dir, file), value, 0)); err != nil {
				return err
			}
		}
	}
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0)
}
