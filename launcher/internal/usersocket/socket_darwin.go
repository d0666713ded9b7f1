package usersocket

import (
	"os"

	"golang.org/x/sys/unix"
)

// isAuthorizedPeer checks only the user. The Seatbelt profile denies access to the socket.
func isAuthorizedPeer(fd int) bool {
	peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}
