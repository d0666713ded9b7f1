package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Peers is where the lab shows what e2e/peers.sh has installed.
const Peers = "/run/toolchains/peers"

// CondaPrefix is where e2e/conda.sh installs programs. It lies in a system directory, so sandboxes see it.
const CondaPrefix = "/opt/sluice-test-tools"

var toolPath string

// mountHostTools gives the lab's users the programs that only the caller has.
func mountHostTools() {
	lend := func(from, to string) {
		if os.MkdirAll(to, 0o755) == nil && unix.Mount(from, to, "", unix.MS_BIND, "") == nil {
			toolPath += to + "/bin:"
		}
	}
	for name, query := range map[string][]string{"go": {"go", "env", "GOROOT"}, "rust": {"rustc", "--print", "sysroot"}, "node": {"node", "-p", "path.dirname(path.dirname(process.execPath))"}} {
		out, err := exec.Command(query[0], query[1:]...).Output()
		if root := strings.TrimSpace(string(out)); err == nil && root != "/usr" && root != "/usr/local" {
			lend(root, filepath.Join(filepath.Dir(Peers), name))
		}
	}
	if cache, err := os.UserCacheDir(); err == nil {
		lend(filepath.Join(cache, "sluice-peers"), Peers)
	}
}
