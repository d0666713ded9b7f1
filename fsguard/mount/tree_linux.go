package mount

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// The tree is built on a tmpfs that covers this directory, which no grant can come from.
	stagePath = "/proc/fs"
	rootName  = "root"
	maskDir   = "mask-dir"
	maskFile  = "mask-file"
	emptyDir  = "empty-dir"
	emptyFile = "empty-file"
)

// ErrUnsupported marks a failure that the host causes, whatever the plan.
var ErrUnsupported = errors.New("this host does not allow it")

// ErrProcDenied is the [ErrUnsupported] of a /proc mount, which the kernel denies if the host masks parts of /proc.
var ErrProcDenied = fmt.Errorf("%w", ErrUnsupported)

var errReplacedBySymlink = errors.New("it was replaced by a symlink")

// Tree is a file tree under construction.
type Tree struct {
	stage          int
	nested         bool
	generatedCount int
	emptyMounts    []int
	// generated are the large generated files, each with its name in the stage as Source.
	generated []Step
	overlays  overlayClones
}

// Build gives the calling thread a mount namespace of its own and builds the
// plan in it. The thread must be locked, and must never run anything else.
// It still sees the host's files until [Tree.Enter].
func Build(plan Plan, remapped []int) (*Tree, error) {
	t := &Tree{stage: -1, nested: plan.Nested, overlays: startCloningOverlays(plan.Steps)}
	if err := t.createStagingMount(); err != nil {
		t.Close()
		return nil, fmt.Errorf("make a mount namespace: %w (%w)", err, ErrUnsupported)
	}
	for i, path := range plan.Remapped {
		if err := attachAt(remapped[i], unix.AT_FDCWD, path); err != nil {
			t.Close()
			return nil, fmt.Errorf("map the owner of %s: %w", path, err)
		}
	}
	for _, s := range plan.Steps {
		if err := t.applyStep(s); err != nil {
			t.Close()
			return nil, fmt.Errorf("prepare %s: %w", s.Path, err)
		}
	}
	return t, nil
}

func (t *Tree) createStagingMount() (err error) {
	if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	// What the host mounts later would arrive writable inside a read-only grant.
	private := unix.MountAttr{Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &private); err != nil {
		return os.NewSyscallError("mount_setattr", err)
	}
	t.stage, err = newTmpfs("755")
	if err != nil {
		return err
	}
	return errors.Join(
		attachAt(t.stage, unix.AT_FDCWD, stagePath),
		unix.Mkdirat(t.stage, rootName, 0o755),
		unix.Mkdirat(t.stage, maskDir, 0),
		unix.Mkdirat(t.stage, emptyDir, 0o555),
		unix.Mknodat(t.stage, maskFile, unix.S_IFREG, 0),
		unix.Mknodat(t.stage, emptyFile, unix.S_IFREG|0o444, 0),
	)
}

// Enter makes the tree the thread's root and drops the host's.
func (t *Tree) Enter() error {
	readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	for _, fd := range t.emptyMounts {
		if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &readOnly); err != nil {
			return os.NewSyscallError("mount_setattr", err)
		}
	}
	if err := unix.Chdir(stagePath + "/" + rootName); err != nil {
		return os.NewSyscallError("chdir", err)
	}
	// pivot_root(2), NOTES: this stacks the old root on the new one, ready to be unmounted.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w (%w)", err, ErrUnsupported)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil || !t.nested {
		return os.NewSyscallError("unmount the host's root", err)
	}
	return enterRootCopy()
}

// enterRootCopy covers the root with a copy of itself. A mount keeps its path from being renamed only
// in a namespace that has the mount, and a nested one can drop its whole root by pivot_root.
// It cannot drop what lies under that root.
func enterRootCopy() error {
	top, err := Clone(unix.AT_FDCWD, "/", unix.MountAttr{})
	if err != nil {
		return err
	}
	defer unix.Close(top)
	if err := attachAt(top, unix.AT_FDCWD, "/"); err != nil {
		return err
	}
	return changeRoot(top)
}

func changeRoot(dir int) error {
	if err := unix.Fchdir(dir); err != nil {
		return os.NewSyscallError("chdir", err)
	}
	return os.NewSyscallError("chroot", unix.Chroot("."))
}

// Close releases the descriptors that building needed.
func (t *Tree) Close() {
	t.overlays.close()
	for _, fd := range append(t.emptyMounts, t.stage) {
		unix.Close(fd)
	}
}

func (t *Tree) applyStep(s Step) error {
	path := filepath.Join(rootName, s.Path)
	switch s.Op {
	case Symlink:
		return t.createSymlink(path, s.Source)
	case Mkdir:
		return t.createMountPoint(path, true)
	}
	if len(s.Pins) > 0 {
		if err := t.pinPaths(s, path); err != nil {
			return err
		}
	}
	return t.mountStep(s, path)
}

func (t *Tree) mountStep(s Step, path string) error {
	tree, err := t.openSource(s, path)
	if err != nil {
		return err
	}
	if s.Op == Empty {
		t.emptyMounts = append(t.emptyMounts, tree)
	} else {
		defer unix.Close(tree)
	}
	kind := readFileType(tree)
	if kind == unix.S_IFLNK && s.Op != Redirect {
		return errReplacedBySymlink
	}
	if s.Create {
		if err := t.createMountPoint(path, kind == unix.S_IFDIR); err != nil {
			return err
		}
	}
	return attachAt(tree, t.stage, path)
}

// pinPaths stops paths from being renamed. The kernel refuses to rename a mount point
// in any view of its file system, so the pins go into a first view that the real
// one then covers. In the real view they would make moves across them fail with EXDEV.
func (t *Tree) pinPaths(s Step, path string) error {
	if err := t.mountStep(s, path); err != nil {
		return err
	}
	for _, pin := range s.Pins {
		path := filepath.Join(rootName, pin)
		tree, err := Clone(t.stage, path, unix.MountAttr{})
		if err == nil {
			err = attachAt(tree, t.stage, path)
			unix.Close(tree)
		}
		if err != nil {
			return fmt.Errorf("pin %s: %w", pin, err)
		}
	}
	return nil
}

// openSource returns the detached tree that a step mounts.
func (t *Tree) openSource(s Step, path string) (int, error) {
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
	if s.ReadOnly {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if !s.Devices {
		attr.Attr_set |= unix.MOUNT_ATTR_NODEV
	}
	switch s.Op {
	case Mask:
		kind := uint32(unix.S_IFDIR) // for a path that the step creates
		if target, err := OpenPath(t.stage, path); err == nil {
			kind = readFileType(target)
			unix.Close(target)
		}
		if kind == unix.S_IFLNK {
			return -1, errReplacedBySymlink
		}
		return Clone(t.stage, selectMask(kind == unix.S_IFDIR, s.IsStub), attr)
	case Overlay:
		return t.overlays.takeMount(s, attr)
	case Generate:
		name, err := t.generateFile(s)
		if err != nil {
			return -1, err
		}
		return Clone(t.stage, name, attr)
	case Redirect:
		t.generatedCount++
		name := strconv.Itoa(t.generatedCount)
		if err := unix.Symlinkat(s.Source, t.stage, name); err != nil {
			return -1, os.NewSyscallError("symlink", err)
		}
		return Clone(t.stage, name, attr)
	case Empty:
		return newTmpfs("755")
	case Memory:
		return newTmpfs("1777")
	case Processes:
		fd, err := newFS("proc", int(attr.Attr_set)|unix.MOUNT_ATTR_NOEXEC)
		if errors.Is(err, unix.EPERM) {
			err = fmt.Errorf("%w (%w)", err, ErrProcDenied)
		}
		return fd, err
	case Terminals:
		return newFS("devpts", unix.MOUNT_ATTR_NOEXEC, [2]string{"mode", "620"}, [2]string{"ptmxmode", "666"})
	}
	return Clone(unix.AT_FDCWD, s.Source, attr)
}

// generateFile returns the name of a file in the stage that has the content of s. Read-only steps may share one.
func (t *Tree) generateFile(s Step) (string, error) {
	hasSameContent := func(other Step) bool { return s.ReadOnly && other.ReadOnly && other.Content == s.Content }
	if index := slices.IndexFunc(t.generated, hasSameContent); index >= 0 {
		return t.generated[index].Source, nil
	}
	t.generatedCount++
	s.Source = strconv.Itoa(t.generatedCount)
	if len(s.Content) >= minCachedBytes {
		t.generated = append(t.generated, s)
	}
	file, err := os.OpenFile(stagePath+"/"+s.Source, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(s.Content)
	return s.Source, errors.Join(err, file.Close())
}

func selectMask(isDir, isStub bool) string {
	switch {
	case !isDir && isStub:
		return emptyFile
	case !isDir:
		return maskFile
	case isStub:
		return emptyDir
	}
	return maskDir
}

// createMountPoint makes a mount point and the directories above it. In a private directory
// an earlier command may have left something else in the way, which is removed.
func (t *Tree) createMountPoint(path string, isDir bool) error {
	return t.createEntry(path, func(parent int, name string) error {
		kind := uint32(unix.S_IFDIR)
		err := error(nil)
		if isDir {
			err = unix.Mkdirat(parent, name, 0o755)
		} else {
			kind = unix.S_IFREG
			err = unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
		}
		if err != nil && readFileTypeAt(parent, name) == kind {
			return nil
		}
		return err
	})
}

func (t *Tree) createSymlink(path, target string) error {
	return t.createEntry(path, func(parent int, name string) error {
		err := unix.Symlinkat(target, parent, name)
		old := make([]byte, len(target)+1)
		if err != nil {
			if n, _ := unix.Readlinkat(parent, name, old); string(old[:max(n, 0)]) == target {
				return nil
			}
		}
		return err
	})
}

// createEntry calls create in the directory of path, and again if it had to make that directory or clear the name.
func (t *Tree) createEntry(path string, create func(parent int, name string) error) error {
	dir := filepath.Dir(path)
	name := filepath.Base(path)
	parent, err := openAs(t.stage, dir, unix.O_DIRECTORY)
	if err != nil && dir != "." {
		if err = t.createMountPoint(dir, true); err == nil {
			parent, err = openAs(t.stage, dir, unix.O_DIRECTORY)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	if err = create(parent, name); !errors.Is(err, unix.EEXIST) {
		return os.NewSyscallError("create", err)
	}
	// A directory stays: a concurrent run may just have made it and mounted on it.
	if readFileTypeAt(parent, name) == unix.S_IFDIR {
		return nil
	}
	if err := unix.Unlinkat(parent, name, 0); err != nil {
		return os.NewSyscallError("unlink", err)
	}
	return os.NewSyscallError("create", create(parent, name))
}
