package usersocket

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// isAuthorizedPeer compares the user ID and the user namespace, since every sandbox has its own.
func isAuthorizedPeer(fd int) bool {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || int(peer.Uid) != os.Geteuid() {
		return false
	}
	peerNamespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/user", peer.Pid))
	ownNamespace, _ := os.Readlink("/proc/self/ns/user")
	return err == nil && peerNamespace == ownNamespace
}
