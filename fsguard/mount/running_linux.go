package mount

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ProtectInRunning mounts the host's file at path read-only in the mount namespace of every other process
// in the caller's PID namespace, where it is visible at that path. The caller must see the host's files.
func ProtectInRunning(path string) error {
	return runOnDisposableThread(func() error { return protectInAllNamespaces(path) })
}

func protectInAllNamespaces(path string) error {
	var file unix.Stat_t
	if err := unix.Lstat(path, &file); err != nil {
		return os.NewSyscallError("lstat", err)
	}
	// Mounting needs a mount namespace that the sandbox's user namespace owns, and setns needs CLONE_FS.
	if err := unix.Unshare(unix.CLONE_FS | unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	procFD, err := newFS("proc", unix.MOUNT_ATTR_NOEXEC|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return err
	}
	defer unix.Close(procFD)

	// A process can fork and exit between the listing and the open, so the listing is repeated after an exit.
	const maxListings = 8
	for range maxListings {
		complete, err := protectInListedNamespaces(procFD, path, &file)
		if complete || err != nil {
			return err
		}
	}
	return nil
}

// protectInListedNamespaces reports false if a listed process had exited.
func protectInListedNamespaces(procFD int, path string, file *unix.Stat_t) (complete bool, err error) {
	directoryFD, err := unix.Openat(procFD, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, os.NewSyscallError("open /proc", err)
	}
	directory := os.NewFile(uintptr(directoryFD), "/proc")
	defer directory.Close()
	names, err := directory.Readdirnames(0)
	if err != nil {
		return false, err
	}
	complete = true
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == os.Getpid() {
			continue
		}
		namespaceFD, err := unix.Openat(procFD, name+"/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		// proc also gives EACCES for a process that has been reaped since the lookup.
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EACCES) {
			complete = false
			continue
		}
		if err == nil {
			err = protectInNamespace(namespaceFD, path, file)
			unix.Close(namespaceFD)
		}
		if err != nil {
			return false, fmt.Errorf("mount namespace of process %d: %w", pid, err)
		}
	}
	return complete, nil
}

func protectInNamespace(namespaceFD int, path string, file *unix.Stat_t) error {
	if err := unix.Setns(namespaceFD, unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("setns", err)
	}
	target, err := OpenPath(unix.AT_FDCWD, path)
	for _, notVisible := range []error{unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.ELOOP} {
		if errors.Is(err, notVisible) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	var visible unix.Stat_t
	var fileSystem unix.Statfs_t
	if err := errors.Join(unix.Fstat(target, &visible), unix.Fstatfs(target, &fileSystem)); err != nil {
		return os.NewSyscallError("stat", err)
	}
	if visible.Dev != file.Dev || visible.Ino != file.Ino || fileSystem.Flags&unix.ST_RDONLY != 0 {
		return nil
	}
	tree, err := Clone(unix.AT_FDCWD, path, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return attachMount(tree, target)
}
