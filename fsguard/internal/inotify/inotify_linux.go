package inotify

import (
	"encoding/binary"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// EntryEvents are the creation, removal and renaming of an entry.
	EntryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_TO | unix.IN_MOVED_FROM
	// ContentEvents are changes to an entry's data or mode.
	ContentEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB

	// AnyName matches every entry of a directory.
	AnyName = ""

	nameLengthOffset = 12 // in struct inotify_event
)

// Watcher is one inotify instance.
type Watcher struct {
	// Changed receives a value after one or more matching events.
	Changed <-chan struct{}

	file   *os.File
	fd     int
	events uint32

	mu    sync.Mutex
	names map[watchedName]bool
}

type watchedName struct {
	watchDescriptor int32
	name            string
}

// New returns a watcher for a set of events.
func New(events uint32) (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init1", err)
	}
	changed := make(chan struct{}, 1)
	watcher := &Watcher{
		Changed: changed,
		file:    os.NewFile(uintptr(fd), "inotify"),
		fd:      fd,
		events:  events,
		names:   map[watchedName]bool{},
	}
	go watcher.readEvents(changed)
	return watcher, nil
}

// Descriptor returns the instance's descriptor, which is valid until Close.
func (w *Watcher) Descriptor() int { return w.fd }

// Close stops the watcher.
func (w *Watcher) Close() error { return w.file.Close() }

// Add watches names in directory, and reports whether any of them was not watched before.
// A directory that cannot be watched is left to the caller's polling.
func (w *Watcher) Add(directory string, names ...string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	watchDescriptor, err := unix.InotifyAddWatch(w.fd, directory, w.events|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		return false
	}
	oldCount := len(w.names)
	for _, name := range names {
		w.names[watchedName{int32(watchDescriptor), name}] = true
	}
	return len(w.names) > oldCount
}

func (w *Watcher) readEvents(changed chan<- struct{}) {
	buffer := make([]byte, 16<<10)
	for {
		size, err := w.file.Read(buffer)
		if err != nil {
			return
		}
		if w.containsMatch(buffer[:size]) && len(changed) == 0 {
			changed <- struct{}{}
		}
	}
}

func (w *Watcher) containsMatch(events []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(events) > 0 {
		watchDescriptor := int32(binary.NativeEndian.Uint32(events))
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[nameLengthOffset:]))
		name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end])
		overflowed := watchDescriptor < 0
		if overflowed || w.names[watchedName{watchDescriptor, name}] || w.names[watchedName{watchDescriptor, AnyName}] {
			return true
		}
		events = events[end:]
	}
	return false
}
