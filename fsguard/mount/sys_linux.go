package mount

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// OpenPath opens a path without following any symlink. A symlink that is the last component is opened itself.
func OpenPath(dirfd int, path string) (int, error) { return openAs(dirfd, path, 0) }

func openAs(dirfd int, path string, flags uint64) (int, error) {
	fd, err := unix.Openat2(dirfd, path, &unix.OpenHow{
		Flags: flags | unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	return fd, os.NewSyscallError("open", err)
}

// Clone returns a detached copy of the tree at path, changed by attr.
func Clone(dirfd int, path string, attr unix.MountAttr) (int, error) {
	source, err := OpenPath(dirfd, path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(source, "", flags)
	if err != nil {
		return -1, os.NewSyscallError("open_tree", err)
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
		unix.Close(tree)
		return -1, os.NewSyscallError("mount_setattr", err)
	}
	return tree, nil
}

// newFS returns a detached new file system. An option is a name and a value; a flag has no value.
func newFS(kind string, attrs int, options ...[2]string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("mount %s: %w", kind, err)
	}
	defer unix.Close(context)
	for _, o := range options {
		if o[1] == "" {
			err = unix.FsconfigSetFlag(context, o[0])
		} else {
			err = unix.FsconfigSetString(context, o[0], o[1])
		}
		if err != nil {
			return -1, fmt.Errorf("mount %s with %s: %w", kind, o[0], err)
		}
	}
	fd := -1
	if err = unix.FsconfigCreate(context); err == nil {
		fd, err = unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attrs|unix.MOUNT_ATTR_NOSUID)
	}
	if err != nil {
		return -1, fmt.Errorf("mount %s: %w", kind, err)
	}
	return fd, nil
}

func newTmpfs(mode string) (int, error) {
	return newFS("tmpfs", unix.MOUNT_ATTR_NODEV, [2]string{"mode", mode})
}

// attachMount mounts a detached tree on the file that target holds open.
func attachMount(tree, target int) error {
	return os.NewSyscallError(
		"move_mount",
		unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH),
	)
}

func attachAt(tree, dirfd int, path string) error {
	target, err := OpenPath(dirfd, path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return attachMount(tree, target)
}

// readFileTypeAt returns the S_IFMT bits of a name in a directory, or 0.
func readFileTypeAt(dirfd int, name string) uint32 {
	var st unix.Stat_t
	if unix.Fstatat(dirfd, name, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != nil {
		return 0
	}
	return st.Mode & unix.S_IFMT
}

func readFileType(fd int) uint32 { return readFileTypeAt(fd, "") }
