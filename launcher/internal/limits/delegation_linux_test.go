package limits

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFindCgroupParent(t *testing.T) {
	const membership = "4:memory:/other\n0::/app.slice/shell.scope\n"
	for _, test := range []struct {
		name, membership, controllers, memoryMax string
		isFound                                  bool
	}{
		{"delegated", membership, "cpu memory pids\n", "max\n", true},
		{"no memory controller", membership, "pids\n", "max\n", false},
		{"the caller has a limit", membership, "memory pids\n", "1073741824\n", false},
		{"only cgroup v1", "4:memory:/app.slice/shell.scope\n", "memory pids\n", "max\n", false},
		{"root cgroup", "0::/\n", "memory pids\n", "max\n", false},
		{"outside the cgroup namespace", "0::/../app.slice/shell.scope\n", "memory pids\n", "max\n", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			mountPoint := t.TempDir()
			parent := filepath.Join(mountPoint, "app.slice")
			if err := os.MkdirAll(filepath.Join(parent, "shell.scope"), 0o700); err != nil {
				t.Fatal(err)
			}
			for name, text := range map[string]string{
				"cgroup.procs": "", "cgroup.subtree_control": test.controllers, "shell.scope/memory.max": test.memoryMax,
			} {
				if err := os.WriteFile(filepath.Join(parent, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			// Only root needs the attribute, which tmpfs lacks before Linux 6.6.
			isMarked := unix.Setxattr(parent, "user.delegate", []byte("1"), 0) == nil
			expected := ""
			if test.isFound && (isMarked || os.Geteuid() != 0) {
				expected = parent
			}
			if actual := findCgroupParent(mountPoint, test.membership); actual != expected {
				t.Errorf("findCgroupParent = %q; expected %q", actual, expected)
			}
		})
	}
}
