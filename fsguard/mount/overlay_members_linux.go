package mount

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// joinTimeout bounds the wait for sandboxes that hold an overlay and neither respond nor exit.
	joinTimeout = 20 * time.Second
	// responseTimeout bounds the wait for one member before the next is tried.
	responseTimeout = time.Second
	// retryInterval is the polling period for the directory's lock and for a member's exit.
	retryInterval = 500 * time.Microsecond
	// acceptRetryInterval is the delay after accept(2) fails, as it does at the descriptor limit.
	acceptRetryInterval = 100 * time.Millisecond
)

var errNoMembers = errors.New("no sandbox has the overlay mounted")

// memberDirectory has one Unix socket for each sandbox that references an overlay, named by the
// processID of its init process. Connecting to a socket yields a detached clone of the mount.
//
// An entry outlives its sandbox, and the next sandbox removes it. A closed socket or a released lock does not
// show that the superblock is free: a dying init process closes its descriptors before its
// commands are killed and its mounts are released. Only its exit shows that.
type memberDirectory struct {
	dir      *os.File
	ownName  string
	listener *net.UnixListener
}

func openMemberDirectory(path string) (*memberDirectory, error) {
	dir, err := openDirectory(path)
	if err != nil {
		return nil, err
	}
	return &memberDirectory{dir: dir}, nil
}

// lockUntil takes the lock under which a sandbox registers, and then joins or creates the overlay.
func (m *memberDirectory) lockUntil(deadline time.Time) error {
	for {
		err := unix.Flock(int(m.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return os.NewSyscallError("flock", err)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("another sandbox has kept %s locked for %s", m.dir.Name(), joinTimeout)
		}
		time.Sleep(retryInterval)
	}
}

func (m *memberDirectory) unlock() {
	_ = unix.Flock(int(m.dir.Fd()), unix.LOCK_UN) // closing the descriptor also releases it
}

// resolveAddress goes through the descriptor because a socket's path is limited to 107 bytes.
func (m *memberDirectory) resolveAddress(name string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: formatDescriptorPath(int(m.dir.Fd())) + "/" + name}
}

// register adds this sandbox's socket.
func (m *memberDirectory) register() error {
	self, err := readOwnProcessID()
	if err != nil {
		return err
	}
	m.listener, err = net.ListenUnix("unix", m.resolveAddress(self.String()))
	if err != nil {
		return err
	}
	m.ownName = self.String()
	return nil
}

// close removes this sandbox's socket.
func (m *memberDirectory) close() {
	if m.listener != nil {
		m.listener.Close()
	}
	m.dir.Close()
}

// serveMount sends the result of cloneMount to each client until the directory is closed.
func (m *memberDirectory) serveMount(cloneMount func() (int, error)) {
	for {
		conn, err := m.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetryInterval)
			continue
		}
		// After either failure the client reads end-of-file and tries again.
		tree, err := cloneMount()
		if err == nil {
			_, _, _ = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(tree), nil)
			// Closing the last reference would unmount the clone, but the message holds one.
			unix.Close(tree)
		}
		conn.Close()
	}
}

// fetchMount returns a detached clone from any other member, or errNoMembers once all have exited.
func (m *memberDirectory) fetchMount(deadline time.Time) (int, error) {
	// No member can be added while this sandbox has the lock.
	names, err := m.dir.Readdirnames(0)
	if err != nil {
		return noDescriptor, err
	}
	var pending []processID
	for _, name := range names {
		member, ok := parseProcessID(name)
		if ok && name != m.ownName {
			pending = append(pending, member)
		}
	}
	for {
		var remaining []processID
		for _, member := range pending {
			tree, exited := m.queryMember(member)
			if tree != noDescriptor {
				return tree, nil
			}
			if !exited {
				remaining = append(remaining, member)
			}
		}
		pending = remaining
		if len(pending) == 0 {
			return noDescriptor, errNoMembers
		}
		if time.Now().After(deadline) {
			return noDescriptor, fmt.Errorf("the sandbox with process ID %d uses it and has not responded for %s; "+
				"resume or terminate that process", pending[0].pid, joinTimeout)
		}
		time.Sleep(retryInterval)
	}
}

// queryMember returns a clone from member, or noDescriptor. If member has exited, it removes the entry.
func (m *memberDirectory) queryMember(member processID) (tree int, exited bool) {
	state := member.readState()
	if state == processStopped {
		return noDescriptor, false
	}
	// A member in another PID namespace appears to have exited, so its socket is tried too.
	conn, err := net.DialUnix("unix", nil, m.resolveAddress(member.String()))
	if err != nil {
		exited = state == processExited && !errors.Is(err, unix.EAGAIN)
		if exited {
			_ = unix.Unlinkat(int(m.dir.Fd()), member.String(), 0) // the next sandbox tries again
		}
		return noDescriptor, exited
	}
	defer conn.Close()
	tree, err = receiveDescriptor(conn)
	if err != nil {
		return noDescriptor, false
	}
	return tree, false
}

func receiveDescriptor(conn *net.UnixConn) (int, error) {
	if err := conn.SetReadDeadline(time.Now().Add(responseTimeout)); err != nil {
		return noDescriptor, err
	}
	control := make([]byte, unix.CmsgLen(4)) // room for one descriptor
	_, controlLength, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return noDescriptor, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLength])
	if err != nil || len(messages) == 0 {
		return noDescriptor, io.ErrUnexpectedEOF
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return noDescriptor, io.ErrUnexpectedEOF
	}
	return fds[0], nil
}
