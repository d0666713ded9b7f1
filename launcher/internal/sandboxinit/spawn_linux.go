package sandboxinit

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

// spawnCommand starts request.Spawn from a dedicated thread, and takes ownership of fds.
func (s *server) spawnCommand(request ipc.Request, fds []int) {
	// Never unlocked, so the thread ends with the goroutine. It cannot be the main
	// thread, which is locked during package initialization.
	runtime.LockOSThread()
	spec := request.Spawn
	ownedFDCount := len(spec.FDs) + len(spec.Plan.Remapped) + 1
	if err := validateSpawn(spec, len(fds), ownedFDCount); err != nil {
		ipc.CloseAll(fds)
		s.sendResult(request.ID, withStage(ipc.StageValidate, err))
		return
	}
	locks := fds[ownedFDCount:]
	fds = fds[:ownedFDCount]
	defer ipc.CloseAll(fds)
	c := &command{id: request.ID, grouping: spec.Grouping, started: make(chan struct{})}
	s.pidOnce.Do(func() { _ = setFirstPID(spec.PIDRange) }) // on failure, the ids start at 2
	var attr *syscall.ProcAttr
	var err error
	c.limitMonitor, err = s.newLimitMonitor(c.id, spec)
	if err == nil {
		attr, err = c.enterFileTree(spec, fds[:ownedFDCount-1])
	}
	if err == nil {
		var pipes []int
		pipes, err = s.relayOutputs(c, attr.Files)
		defer ipc.CloseAll(pipes)
	}
	err = withStage(ipc.StageMount, err)
	if err == nil {
		err = withStage(ipc.StageConfine, s.confineThread(c.id, spec))
	}
	if err == nil {
		err = waitForStartSignal(fds[ownedFDCount-1])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.closing {
		err = os.ErrClosed
	} else if err == nil {
		c.pid, err = startProgram(spec, attr, c.limitMonitor.getExecHook())
		err = withStage(ipc.StageExec, err)
	}
	if err == nil {
		s.commands[c.pid] = c
		s.lastCommandPID = c.pid
		s.watches[c.id] = s.startMountWatch(c, locks)
	} else {
		releaseInputs(c.inputs)
		c.watcher.Close()
		var cleanup sync.WaitGroup
		cleanup.Go(c.limitMonitor.close) // this thread has no access to the cgroup
		cleanup.Wait()
		ipc.CloseAll(locks)
	}
	s.sendResult(c.id, err)
	if err == nil {
		c.limitMonitor.start(c.pid) // after the reply, which must precede a violation
	}
	close(c.started)
}

// validateSpawn rejects a request that would cause an index out of range, and so end every command of the sandbox.
func validateSpawn(spec *ipc.Spawn, fdCount, minFDCount int) error {
	switch {
	case len(spec.Args) == 0:
		return errors.New("start a command: Args is empty")
	case len(spec.FDs) == 0 || slices.Min(spec.FDs) < 0:
		return fmt.Errorf("start a command: invalid descriptor numbers %v", spec.FDs)
	case fdCount < minFDCount:
		return fmt.Errorf("start a command: received %d descriptors, expected at least %d", fdCount, minFDCount)
	}
	return nil
}

// waitForStartSignal waits until the supervisor has finished the preparations that overlap with the mounts.
func waitForStartSignal(pipe int) error {
	for {
		size, err := unix.Read(pipe, make([]byte, 1))
		if size == 1 {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return errors.New("the supervisor canceled the command's start")
		}
	}
}

// confineThread confines the calling thread, and returns when the command may start.
func (s *server) confineThread(id int, spec *ipc.Spawn) error {
	listener, err := dropPrivileges(spec)
	if err != nil {
		return err
	}
	var fds []int
	if listener >= 0 {
		fds = []int{listener}
	}
	err = s.conn.Send(ipc.Reply{ID: id, Kind: ipc.Confined}, fds...)
	ipc.CloseAll(fds)
	if err != nil {
		return err
	}
	<-s.networkReady
	return s.networkErr
}

// enterFileTree moves the calling thread into the command's file tree, and returns what the fork needs.
func (c *command) enterFileTree(spec *ipc.Spawn, fds []int) (*syscall.ProcAttr, error) {
	tree, err := mount.Build(spec.Plan, fds[len(spec.FDs):])
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	attr := &syscall.ProcAttr{
		Env: spec.Env,
		// Descriptors that are not in spec.FDs are closed, including the standard error of the init process.
		Files: slices.Repeat([]uintptr{^uintptr(0)}, max(slices.Max(spec.FDs), unix.Stderr)+1),
		Sys: &syscall.SysProcAttr{
			Setsid:     spec.Grouping == ipc.NewSession,
			Setpgid:    spec.Grouping == ipc.BackgroundGroup,
			Foreground: spec.Grouping == ipc.ForegroundGroup,
			Ctty:       fds[0],
		},
	}
	if spec.OwnsTerminal && spec.Grouping == ipc.NewSession {
		attr.Sys.Setctty = true
		attr.Sys.Ctty = unix.Stdin // with Setctty, it is a descriptor of the child
	}
	for i, number := range spec.FDs {
		fd, err := c.reopenInputReadOnly(fds[i])
		if err != nil {
			return nil, fmt.Errorf("descriptor %d: %w", number, err)
		}
		attr.Files[number] = uintptr(fd)
	}
	c.outputs, err = findOutputFiles(spec.FDs, fds[:len(spec.FDs)])
	if err != nil {
		return nil, err
	}
	c.watcher, err = tree.Watcher(spec.Plan)
	if err != nil {
		return nil, err
	}
	if err := tree.Enter(); err != nil {
		return nil, err
	}
	if err := unix.Chdir(spec.Dir); err != nil {
		return nil, &os.PathError{Op: "enter", Path: spec.Dir, Err: err}
	}
	return attr, c.limitMonitor.attachFileTree()
}
