package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	arrivalEvents = unix.IN_CREATE | unix.IN_MOVED_TO
	// IN_CLOSE_WRITE is the only event of a write through a memory mapping.
	watchedEvents = arrivalEvents | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MODIFY | unix.IN_CLOSE_WRITE |
		unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	eventBufferBytes = 64 << 10
)

// localFileSystems are those on which only this kernel changes files, so that inotify reports every change.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.OVERLAYFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic,
}

const zfsMagic = 0x2fc12fc1

// watcher collects the paths that inotify reports. It reads events only when a scan asks, so that the scan sees every
// change that was made before it. fsnotify has no such call.
type watcher struct {
	fd int // -1 once watching has failed
	// isComplete is set if dirty has every path that changed since the last scan.
	isComplete bool
	// dirty is true for a path that may be a directory with unwatched entries.
	dirty  map[string]bool
	buffer []byte

	mu          sync.Mutex
	directories map[int32]string // by watch descriptor
	watched     map[string]bool
	hasFailed   bool
}

// newWatcher returns nil if inotify is unavailable.
func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	return &watcher{fd: fd, dirty: map[string]bool{}, directories: map[int32]string{}, watched: map[string]bool{}}
}

// addDirectory watches the open directory fd. It is safe for concurrent use.
func (w *watcher) addDirectory(fd int, path string) {
	if w.fd < 0 {
		return
	}
	var fileSystem unix.Statfs_t
	isLocal := unix.Fstatfs(fd, &fileSystem) == nil && slices.Contains(localFileSystems, uint32(fileSystem.Type))
	descriptor, err := unix.InotifyAddWatch(w.fd, "/proc/self/fd/"+strconv.Itoa(fd), watchedEvents|unix.IN_EXCL_UNLINK)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasFailed = w.hasFailed || err != nil || !isLocal
	w.directories[int32(descriptor)] = path
	w.watched[path] = true
}

func (w *watcher) markDirty(path string, isRecursive bool) {
	w.dirty[path] = w.dirty[path] || isRecursive
}

// takeDirtyPaths returns the paths that have changed. If isComplete is false, the caller must scan everything.
func (w *watcher) takeDirtyPaths() (dirty map[string]bool, isComplete bool) {
	if w == nil {
		return nil, false
	}
	if w.hasFailed { // other programs need the user's remaining watches
		w.close()
	}
	w.readEvents()
	dirty = w.dirty
	isComplete = w.isComplete && w.fd >= 0
	w.dirty = map[string]bool{}
	w.isComplete = true
	return dirty, isComplete
}

func (w *watcher) readEvents() {
	if w.buffer == nil {
		w.buffer = make([]byte, eventBufferBytes)
	}
	for {
		length, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			w.isComplete = w.isComplete && errors.Is(err, unix.EAGAIN)
			return
		}
		for events := w.buffer[:length]; len(events) >= unix.SizeofInotifyEvent; {
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
			name := bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")
			w.handleEvent(int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:]), string(name))
			events = events[end:]
		}
		if length < eventBufferBytes-unix.SizeofInotifyEvent-unix.NAME_MAX-1 { // the queue was empty
			return
		}
	}
}

func (w *watcher) handleEvent(descriptor int32, mask uint32, name string) {
	directory, isKnown := w.directories[descriptor]
	switch {
	case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0:
		w.isComplete = false
	case !isKnown:
	case mask&unix.IN_IGNORED != 0:
		delete(w.directories, descriptor)
	case name != "":
		w.markDirty(directory+"/"+name, mask&arrivalEvents != 0)
	case mask&(unix.IN_DELETE_SELF|unix.IN_MOVE_SELF) != 0:
		// No event would report a new directory in the place of a root.
		parent, _ := splitPath(directory)
		w.hasFailed = w.hasFailed || !w.watched[parent]
		w.isComplete = w.isComplete && w.watched[parent]
	default:
		w.markDirty(directory, false)
	}
}

func (w *watcher) close() {
	if w.fd >= 0 {
		go unix.Close(w.fd) //nolint:errcheck // the last close blocks for milliseconds, and loses nothing
		w.fd = -1
	}
}
