package sandboxinit

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

// mountWatch restores one command's mounts, and owns its limit monitor, until all of its processes have exited.
type mountWatch struct {
	watcher      *mount.Watcher
	limitMonitor *limitMonitor
	done         chan struct{}
	running      sync.WaitGroup
	// locks protect the command's state on the host from other runs. retained are descriptors that are slow to close.
	locks, retained []int
}

func (s *server) startMountWatch(c *command, locks []int) *mountWatch {
	watch := &mountWatch{watcher: c.watcher, limitMonitor: c.limitMonitor, done: make(chan struct{}), locks: locks}
	watch.running.Go(func() {
		c.watcher.Run(watch.done, func(err error) {
			s.reportFailure(c.id, err)
			_ = unix.Kill(-1, unix.SIGKILL) // no process may continue after a protective mount is lost
		})
	})
	return watch
}

func (w *mountWatch) stop() {
	close(w.done)
	w.running.Wait()
	w.limitMonitor.close()
	ipc.CloseAll(w.locks)
	// By then the supervisor has closed its copies, so the wait for the kernel happens here.
	time.AfterFunc(retentionDelay, func() { ipc.CloseAll(w.retained) })
}

const retentionDelay = time.Second

func (s *server) adjustMounts(request ipc.Adjust, fds []int) error {
	s.mu.Lock()
	watch := s.watches[request.CommandID]
	if watch != nil {
		watch.retained = append(watch.retained, fds...)
	}
	s.mu.Unlock()
	if watch == nil { // all of the command's processes have exited
		ipc.CloseAll(fds)
		return nil
	}
	return watch.watcher.Adjust(request.Mounts)
}

// stopMountWatches stops the mount watch of command id, or every watch if id is 0. It waits for
// them to stop, because a running watch could recreate a mount-point stub after its removal.
func (s *server) stopMountWatches(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopMountWatchesLocked(id)
}

// stopMountWatchesLocked is stopMountWatches for a caller that holds s.mu.
func (s *server) stopMountWatchesLocked(id int) {
	for watched, watch := range s.watches {
		if id == 0 || id == watched {
			watch.stop()
			delete(s.watches, watched)
		}
	}
}
