package namespaces

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	_ "github.com/sluice/sluice/launcher/internal/sandboxinit" // its package initializer is the init process
	"github.com/sluice/sluice/launcher/prefork"
)

// replyQueueSize is the number of replies that are buffered for one call.
const replyQueueSize = 4

var errInitKilled = errors.New("its init process was killed")

// initClient is the supervisor's connection to the sandbox's init process.
type initClient struct {
	conn *ipc.Conn[ipc.Request, ipc.Reply]
	pid  int
	// greeting receives the reply that init sends at start-up, with the namespace's listening sockets.
	greeting <-chan reply
	exited   chan struct{} // closed when init, and so every process of the sandbox, has been reaped

	// isClosing is set when the supervisor has asked init to exit.
	isClosing atomic.Bool

	spawnMu  sync.Mutex
	contents mount.ContentCache

	mu             sync.Mutex
	isDisconnected bool
	lastID         int
	pending        map[int]chan reply // by request id; nil once closedErr is set
	// closedErr wraps backend.ErrClosed and any crash report. It is set before the pending queues are closed.
	closedErr error
}

// reply is a message from init with the descriptors that it carried.
type reply struct {
	ipc.Reply
	fds []int
}

func newInitClient(forked prefork.Result) (*initClient, error) {
	if forked.Err != nil {
		errno, _ := errors.AsType[unix.Errno](forked.Err)
		return nil, classifySetupError(fmt.Errorf("create namespaces: %w", forked.Err), errno, false)
	}
	conn, err := ipc.NewConn[ipc.Request, ipc.Reply](forked.Socket)
	if err != nil {
		return nil, err
	}
	greeting := make(chan reply, 1)
	c := &initClient{
		conn:     conn,
		pid:      forked.PID,
		greeting: greeting,
		exited:   make(chan struct{}),
		pending:  map[int]chan reply{0: greeting},
	}
	go c.dispatchReplies(forked)
	// An empty request makes both sides compile the gob types now, while the policy is being resolved.
	_ = conn.Send(ipc.Request{}) // if init has died, reading the greeting reports it
	return c, nil
}

// disconnect closes the connection, which makes init exit.
func (c *initClient) disconnect() {
	c.isClosing.Store(true)
	c.conn.Close()
}

func (c *initClient) hasDisconnected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isDisconnected
}

// closeUnused ends an init process that has run no command.
func (c *initClient) closeUnused() {
	c.disconnect()
	if greeting, err := c.receiveReply(c.greeting); err == nil {
		ipc.CloseAll(greeting.fds)
	}
}

// kill sends SIGKILL to init, unless its connection has closed, after which its pid may be reused.
func (c *initClient) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isDisconnected {
		_ = unix.Kill(c.pid, unix.SIGKILL)
	}
}

// dispatchReplies passes each reply to its call until the connection closes, and then reaps init.
func (c *initClient) dispatchReplies(forked prefork.Result) {
	for {
		message, fds, err := c.conn.Receive()
		if err != nil {
			break
		}
		c.mu.Lock()
		queue := c.pending[message.ID]
		c.mu.Unlock()
		// Stop notifications must not block other calls, and must leave a slot for the exit status.
		if queue == nil || (message.Status.Stopped() && len(queue) >= cap(queue)-1) {
			ipc.CloseAll(fds)
			continue
		}
		queue <- reply{message, fds}
	}
	c.conn.Close()
	defer close(c.exited)
	if c.isClosing.Load() {
		// Reaping waits for the kernel to destroy the namespaces, which must not delay the pending calls.
		c.failPendingCalls(nil)
		_ = forked.Wait()
		return
	}
	c.mu.Lock()
	c.isDisconnected = true
	c.mu.Unlock()
	c.failPendingCalls(cmp.Or(forked.Wait(), errInitKilled))
}

// failPendingCalls makes every current and later call fail. crashErr is the cause of an unexpected exit, or nil.
func (c *initClient) failPendingCalls(crashErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isDisconnected = true
	c.closedErr = backend.ErrClosed
	if crashErr != nil {
		c.closedErr = fmt.Errorf("%w: %w", backend.ErrClosed, crashErr)
	}
	for _, queue := range c.pending {
		close(queue)
	}
	c.pending = nil
}

// call is a request that has pending replies.
type call struct {
	client  *initClient
	id      int
	replies <-chan reply // closed if init exits
}

func (c *initClient) startCall(request ipc.Request, fds ...int) (*call, error) {
	replies := make(chan reply, replyQueueSize)
	c.mu.Lock()
	if c.pending == nil {
		c.mu.Unlock()
		return nil, c.closedErr
	}
	c.lastID++
	request.ID = c.lastID
	c.pending[request.ID] = replies
	c.mu.Unlock()
	started := &call{client: c, id: request.ID, replies: replies}
	err := c.conn.Send(request, fds...)
	// If the connection is broken, the first reply is closedErr, which has the cause.
	if err != nil && !errors.Is(err, unix.EPIPE) && !errors.Is(err, net.ErrClosed) {
		started.unregister()
		return nil, errors.Join(backend.ErrClosed, err)
	}
	return started, nil
}

// startSpawn is startCall for a command, whose plan it compacts.
func (c *initClient) startSpawn(spawn *ipc.Spawn, fds []int) (*call, error) {
	c.spawnMu.Lock()
	defer c.spawnMu.Unlock()
	spawn.Plan.Steps = c.contents.Compact(spawn.Plan.Steps)
	started, err := c.startCall(ipc.Request{Spawn: spawn}, fds...)
	if err != nil { // init may not have received the contents
		c.contents = mount.ContentCache{}
	}
	return started, err
}

// roundTrip sends request and returns its final reply, with any sockets that preceded that.
func (c *initClient) roundTrip(request ipc.Request, fds ...int) (reply, error) {
	started, err := c.startCall(request, fds...)
	if err != nil {
		return reply{}, err
	}
	defer started.unregister()
	response, err := c.receiveReply(started.replies)
	if response.Kind == ipc.Sockets {
		sockets := response.fds
		response, err = c.receiveReply(started.replies)
		response.fds = sockets
	}
	return response, err
}

// discardReplies closes the descriptors in the replies to a request that was canceled.
func (c *call) discardReplies() {
	defer c.unregister()
	for response := range c.replies {
		ipc.CloseAll(response.fds)
		if response.Kind == ipc.Done {
			return
		}
	}
}

func (c *call) unregister() {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	delete(c.client.pending, c.id)
}

// receiveReply waits for a reply, and converts its failure to the errors of package backend.
func (c *initClient) receiveReply(replies <-chan reply) (reply, error) {
	response, ok := <-replies
	failure := response.Failure
	switch {
	case !ok:
		return response, c.closedErr
	case failure == nil:
		return response, nil
	case failure.Cause == ipc.CauseUnsupported:
		return response, classifySetupError(failure, failure.Errno, failure.Stage == ipc.StageMountProc)
	case failure.Cause == ipc.CauseNotFound || failure.Cause == ipc.CauseNotExecutable:
		return response, &backend.ExecError{NotFound: failure.Cause == ipc.CauseNotFound, Err: failure}
	}
	return response, failure
}
