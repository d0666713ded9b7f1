//go:build unix

package managed

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/sluice/sluice/policy/hostenv"
)

// isOwnedByRoot also accepts the owner of host.SystemConfigDir: in a user namespace that does not map
// root, root's files have the overflow UID.
func isOwnedByRoot(host *hostenv.Host, info fs.FileInfo) bool {
	if getOwner(info) == 0 {
		return true
	}
	systemDir, err := os.Stat(host.SystemConfigDir)
	return err == nil && getOwner(info) == getOwner(systemDir)
}

func getOwner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
