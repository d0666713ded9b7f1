package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy/lockwait"
)

// The subdirectories of OverlaySpec.LayerDir.
const (
	upperDirName   = "upper"
	workDirName    = "work"
	mountDirName   = "mount"   // the mount point in each member's namespaceThread
	membersDirName = "members" // see memberDirectory
)

const noDescriptor = -1

// errOverlayUnavailable means that no sandbox has the overlay mounted and this one cannot mount it.
var errOverlayUnavailable = errors.New("overlayfs is unavailable")

// sharedOverlay is one sandbox's reference to a cache's overlay.
//
// File locks and cached lookups belong to a superblock, and two superblocks must not use one upper
// directory. So the first sandbox mounts the overlay, and each later one gets a clone of that mount
// from any sandbox that has it. The kernel frees the superblock when the last of them has exited.
type sharedOverlay struct {
	spec      OverlaySpec
	namespace *namespaceThread
	layerDir  *os.File // locked shared, so that it is not discarded
	members   *memberDirectory
	// root is the overlay's mount in namespace. Only that thread uses it.
	root int
}

// joinOrCreate attaches the overlay and offers it to other sandboxes. It reports whether it created the superblock.
func (o *sharedOverlay) joinOrCreate(idMappedTree int) (created bool, err error) {
	defer func() {
		if err != nil {
			o.close()
		}
	}()
	if err := o.openLayer(); err != nil {
		return false, errors.Join(errOverlayUnavailable, err)
	}
	deadline := time.Now().Add(joinTimeout)
	if err := o.members.lockUntil(deadline); err != nil {
		return false, err
	}
	defer o.members.unlock()

	// Registering comes first, so that no sandbox ever references the superblock without an entry.
	registerErr := o.members.register()
	tree, err := o.members.fetchMount(deadline)
	created = errors.Is(err, errNoMembers)
	switch {
	case created && registerErr != nil:
		return false, errors.Join(errOverlayUnavailable, registerErr)
	case created:
		err = o.namespace.runCall(func() error { return o.createSuperblock(idMappedTree) })
	case err != nil:
	case registerErr != nil:
		unix.Close(tree)
		err = registerErr
	default:
		err = o.namespace.runCall(func() error { return o.attachRoot(tree) })
	}
	if err != nil {
		return false, err
	}
	go o.members.serveMount(o.cloneMount)
	return created, nil
}

// openLayer opens and locks the layer directory, and creates it on first use.
func (o *sharedOverlay) openLayer() error {
	members, err := openMemberDirectory(o.joinLayerPath(membersDirName))
	if errors.Is(err, fs.ErrNotExist) {
		// The members directory is created last, so its existence implies that of the others.
		for _, name := range []string{upperDirName, workDirName, mountDirName, membersDirName} {
			if err := os.MkdirAll(o.joinLayerPath(name), 0o755); err != nil {
				return err
			}
		}
		members, err = openMemberDirectory(o.joinLayerPath(membersDirName))
	}
	if err != nil {
		return err
	}
	o.members = members
	o.layerDir, err = openDirectory(o.spec.LayerDir)
	if err != nil {
		return err
	}
	// A supervisor locks it exclusively for a moment, to test whether it is in use.
	return os.NewSyscallError("flock", lockwait.LockFile(o.layerDir, unix.LOCK_SH))
}

func (o *sharedOverlay) joinLayerPath(name string) string {
	return filepath.Join(o.spec.LayerDir, name)
}

// createSuperblock mounts the overlay, which no other sandbox has mounted.
func (o *sharedOverlay) createSuperblock(idMappedTree int) error {
	lowerPath := o.spec.Path
	if idMappedTree != noDescriptor {
		// Before Linux 6.15 a layer must be attached. The overlay is then mounted on top of it.
		lowerPath = o.joinLayerPath(mountDirName)
		if err := attachAt(idMappedTree, unix.AT_FDCWD, lowerPath); err != nil {
			return err
		}
	}
	// A volatile overlay leaves this marker, which fails the next mount. It guards against
	// a crash of the host, after which the supervisor names a different LayerDir.
	if err := os.RemoveAll(o.joinLayerPath(workDirName + "/work/incompat")); err != nil {
		return errors.Join(errOverlayUnavailable, err)
	}
	tree, err := newOverlay(lowerPath, o.joinLayerPath(upperDirName), o.joinLayerPath(workDirName))
	if err != nil {
		return errors.Join(errOverlayUnavailable, err)
	}
	return o.attachRoot(tree)
}

// newOverlay returns a detached overlay. It names the directories by descriptor,
// which also keeps commas and colons out of the options.
func newOverlay(lowerPath, upperPath, workPath string) (int, error) {
	// Without volatile, unmounting would sync the upper layer's whole file system.
	options := [][2]string{{"userxattr"}, {"volatile"}}
	for _, directory := range [][2]string{{"lowerdir", lowerPath}, {"upperdir", upperPath}, {"workdir", workPath}} {
		fd, err := openAs(unix.AT_FDCWD, directory[1], unix.O_DIRECTORY)
		if err != nil {
			return noDescriptor, fmt.Errorf("%s %s: %w", directory[0], directory[1], err)
		}
		defer unix.Close(fd)
		options = append(options, [2]string{directory[0], formatDescriptorPath(fd)})
	}
	return newFS("overlay", unix.MOUNT_ATTR_NODEV, options...)
}

func formatDescriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// attachRoot takes ownership of the detached mount tree.
func (o *sharedOverlay) attachRoot(tree int) error {
	o.root = tree
	return attachAt(tree, unix.AT_FDCWD, o.joinLayerPath(mountDirName))
}

// cloneMount returns a detached mount of the overlay, which any mount namespace can attach.
func (o *sharedOverlay) cloneMount() (int, error) {
	return o.openOnThread("open_tree", func() (int, error) {
		return unix.OpenTree(o.root, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	})
}

// pickSuperblock returns a file system context for DropCachedLookups.
func (o *sharedOverlay) pickSuperblock() (int, error) {
	return o.openOnThread("fspick", func() (int, error) {
		return unix.Fspick(o.root, "", unix.FSPICK_CLOEXEC|unix.FSPICK_EMPTY_PATH)
	})
}

func (o *sharedOverlay) openRoot() (int, error) {
	return o.openOnThread("open_tree", func() (int, error) {
		return unix.OpenTree(o.root, "", unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	})
}

func (o *sharedOverlay) openOnThread(syscallName string, open func() (int, error)) (int, error) {
	fd := noDescriptor
	err := o.namespace.runCall(func() (err error) {
		fd, err = open()
		return err
	})
	return fd, os.NewSyscallError(syscallName, err)
}

// isLayerDeleted reports whether spec.LayerDir no longer names the directory that the overlay uses.
func (o *sharedOverlay) isLayerDeleted() bool {
	held, err := o.layerDir.Stat()
	if err != nil {
		return true
	}
	current, err := os.Lstat(o.spec.LayerDir)
	return err != nil || !os.SameFile(held, current)
}

// close releases an overlay that no command uses.
func (o *sharedOverlay) close() {
	_ = o.namespace.runCall(func() error {
		if o.root != noDescriptor {
			// This fails if the mount point was deleted, which has detached the mount already.
			_ = unix.Unmount(formatDescriptorPath(o.root), unix.MNT_DETACH)
			unix.Close(o.root)
			o.root = noDescriptor
		}
		return nil
	})
	if o.members != nil {
		o.members.close()
	}
	if o.layerDir != nil {
		o.layerDir.Close()
	}
}

func openDirectory(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// LocateInUpperLayer returns the host's path of the private copy that the overlay s may have of its file name.
func (s Step) LocateInUpperLayer(name string) string {
	return filepath.Join(s.LayerDir, upperDirName, name)
}
