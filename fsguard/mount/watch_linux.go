package mount

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/inotify"
)

const (
	// watchDelay spares short commands the cost of a watch.
	watchDelay = 20 * time.Millisecond
	// pollInterval covers what inotify does not: a missing parent, or the limit on instances.
	pollInterval = 500 * time.Millisecond
)

// Watcher restores masks and read-only mounts. The kernel detaches one when the
// host removes or replaces the file under it, as editors and Git do when they save.
type Watcher struct {
	namespace int
	// roots are the copies of the tree: the one that enterCopy covers, if it does, and the one in view.
	roots []int

	mu     sync.Mutex // guards the fields below, and serializes changes to the mounts
	steps  []Step
	closed bool
}

// currentRoot stands for the root that a thread gets when it joins the namespace.
const currentRoot = -1

// Watcher returns a watcher for the plan. It must be called on the thread that built the tree, before Enter.
func (t *Tree) Watcher(plan Plan) (*Watcher, error) {
	w := &Watcher{
		steps: slices.DeleteFunc(slices.Concat(plan.Steps, plan.DeferredMasks), func(s Step) bool { return s.Watch == "" }),
	}
	if plan.Nested {
		covered, err := OpenPath(t.stage, rootName)
		if err != nil {
			return nil, err
		}
		w.roots = []int{covered}
	}
	w.roots = append(w.roots, currentRoot)
	var err error
	w.namespace, err = unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return w, os.NewSyscallError("open the mount namespace", err)
}

// Close releases the namespace. The watcher may be nil.
func (w *Watcher) Close() {
	if w == nil {
		return
	}
	go func() { // the last reference waits for the unmounting
		w.mu.Lock()
		defer w.mu.Unlock()
		w.closed = true
		for _, fd := range append(w.roots, w.namespace) {
			unix.Close(fd)
		}
	}()
}

// Run watches until stop closes. It calls onError if a mount cannot be restored.
func (w *Watcher) Run(stop <-chan struct{}, onError func(error)) {
	defer w.Close()
	var events *inotify.Watcher
	var changed <-chan struct{}
	for delay := watchDelay; ; delay = pollInterval {
		select {
		case <-stop:
			return
		case <-changed:
		case <-time.After(delay):
		}
		if delay == watchDelay {
			events, _ = inotify.New(inotify.EntryEvents) // polling remains
			if events != nil {
				changed = events.Changed
				defer func() { go events.Close() }() // closing waits on the kernel for milliseconds
			}
		}
		if err := w.restoreAll(events); err != nil {
			onError(err)
			return
		}
	}
}

// restoreAll restores the mounts that are missing, and adds their names to events, which may be nil.
func (w *Watcher) restoreAll(events *inotify.Watcher) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.steps {
		if events != nil {
			events.Add(filepath.Dir(s.Watch), filepath.Base(s.Watch))
		}
	}
	for _, root := range w.roots {
		if len(w.steps) == 0 {
			break
		}
		if err := runOnDisposableThread(func() error { return w.restoreMounts(root) }); err != nil {
			return err
		}
	}
	return nil
}

// Adjust changes the mounts of the running command.
func (w *Watcher) Adjust(adjustment Adjustment) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil
	}
	w.steps = slices.DeleteFunc(w.steps, func(s Step) bool {
		return s.ReadOnly && slices.Contains(adjustment.Unmount, s.Path)
	})
	w.steps = append(w.steps, adjustment.Restrictions...)
	var err error
	for _, root := range w.roots {
		err = errors.Join(err, runOnDisposableThread(func() error { return w.adjustRoot(root, adjustment) }))
	}
	return err
}

func (w *Watcher) adjustRoot(root int, adjustment Adjustment) error {
	if err := w.enterMountNamespace(root); err != nil {
		return err
	}
	for _, path := range adjustment.Unmount {
		err := unmountExact(path)
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) { // the host has replaced it
			return &os.PathError{Op: "unmount", Path: path, Err: err}
		}
	}
	for path, target := range adjustment.Redirects {
		step := Step{Op: Redirect, Path: path, Source: target, ReadOnly: true}
		if err := runOnDisposableThread(func() error { return w.remountStep(root, step, false) }); err != nil {
			return &os.PathError{Op: "redirect", Path: path, Err: err}
		}
	}
	for _, path := range adjustment.ReadOnly {
		if err := w.remountStep(root, Step{Path: path}, true); err != nil && !errors.Is(err, unix.ENOENT) {
			return &os.PathError{Op: "protect", Path: path, Err: err}
		}
	}
	return w.mountSteps(root, adjustment.Restrictions)
}

// unmountExact detaches the mount at a path that has no symlink in it. It changes the thread's working directory.
func unmountExact(path string) error {
	parent, err := openAs(unix.AT_FDCWD, filepath.Dir(path), unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if err := unix.Fchdir(parent); err != nil {
		return err
	}
	return unix.Unmount(filepath.Base(path), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
}

// runOnDisposableThread runs do on a thread that ends with it.
func runOnDisposableThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- do()
	}()
	return <-done
}

func (w *Watcher) enterMountNamespace(root int) error {
	err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(w.namespace, unix.CLONE_NEWNS))
	if err != nil || root == currentRoot {
		return err
	}
	return changeRoot(root)
}

func (w *Watcher) restoreMounts(root int) error {
	if err := w.enterMountNamespace(root); err != nil {
		return err
	}
	return w.mountSteps(root, w.steps)
}

// mountSteps mounts each of steps whose path exists and is no mount point. The thread must be in the namespace.
func (w *Watcher) mountSteps(root int, steps []Step) error {
	for _, s := range steps {
		var stat unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, s.Path, unix.AT_SYMLINK_NOFOLLOW, 0, &stat)
		if errors.Is(err, unix.ENOENT) && s.IsStub && s.Op == Mask {
			stat.Mode, err = createStub(s) // `git clean` outside removes stubs
		}
		if err != nil || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
			continue
		}
		// The host may remove the file again at any moment, and then there is nothing to cover.
		isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
		err = runOnDisposableThread(func() error { return w.remountStep(root, s, isDir) })
		if err != nil && !errors.Is(err, unix.ENOENT) {
			return &os.PathError{Op: "protect again", Path: s.Path, Err: err}
		}
	}
	return nil
}

// remountStep mounts a step again. A mask is created in a new namespace,
// because the sandbox's has no staging mount.
func (w *Watcher) remountStep(root int, s Step, isDir bool) error {
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV}
	tree := -1
	defer func() { unix.Close(tree) }()
	var err error
	if s.Op == Mask || s.Op == Redirect || s.HidesHostFile {
		t := &Tree{stage: -1}
		defer t.Close()
		err = t.createStagingMount()
		switch {
		case err != nil:
		case s.Op == Redirect && !isDir:
			tree, err = t.openSource(s, "")
		case s.HidesHostFile && !isDir:
			tree, err = t.openSource(Step{Op: Generate, Content: s.Content, ReadOnly: true}, "")
		default:
			tree, err = Clone(t.stage, selectMask(isDir, s.IsStub), attr)
		}
	}
	if err = errors.Join(err, w.enterMountNamespace(root)); err == nil && tree < 0 {
		tree, err = Clone(unix.AT_FDCWD, s.Path, attr)
	}
	if err != nil {
		return err
	}
	return attachAt(tree, unix.AT_FDCWD, s.Path)
}
