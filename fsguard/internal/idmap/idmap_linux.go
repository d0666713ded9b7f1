package idmap

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
)

// CloneWithOwnerAsRoot returns a detached mount of path in which uid and gid are swapped with root's.
func CloneWithOwnerAsRoot(path string, uid, gid int) (*os.File, error) {
	userNamespace, err := createUserNamespace(uid, gid)
	if err != nil {
		return nil, err
	}
	defer userNamespace.Close()
	tree, err := mount.Clone(unix.AT_FDCWD, path, unix.MountAttr{
		Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(userNamespace.Fd()), Propagation: unix.MS_PRIVATE,
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(tree), path), nil
}

// createUserNamespace returns a user namespace that exchanges the ids with root's.
// Only a process can make one; being traced, this one stops before it runs anything.
func createUserNamespace(uid, gid int) (*os.File, error) {
	swapWithRoot := func(id int) []syscall.SysProcIDMap {
		return slices.Compact([]syscall.SysProcIDMap{{ContainerID: id, Size: 1}, {HostID: id, Size: 1}})
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, err := os.StartProcess("/proc/self/exe", []string{"sluice-idmap"}, &os.ProcAttr{Sys: &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: swapWithRoot(uid),
		GidMappings: swapWithRoot(gid),
		Ptrace:      true,
		Pdeathsig:   unix.SIGKILL,
	}})
	if err != nil {
		return nil, err
	}
	defer func() {
		_ = process.Kill()
		_, _ = process.Wait()
	}()
	return os.Open("/proc/" + strconv.Itoa(process.Pid) + "/ns/user")
}
