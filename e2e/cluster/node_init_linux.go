package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// nodeInitName is argv[0] of a node's init process. Its arguments are the node's number, the cluster's directory and
// the name of the cluster's cgroup.
const nodeInitName = "sluice-test-node"

// Package initialisation is locked to the main thread, so the cgroup namespace that it unshares applies to its mounts
// and its children.
func init() {
	if os.Args[0] != nodeInitName {
		return
	}
	number, err := strconv.Atoi(os.Args[1])
	if err == nil {
		err = node{number: number, clusterDir: os.Args[2]}.runInit(os.Args[3])
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// runInit returns only an error.
func (n node) runInit(cgroupName string) error {
	hierarchies, err := listHierarchies()
	if err != nil {
		return err
	}
	for _, h := range hierarchies {
		if err := h.enterCgroup(cgroupName, n.getName()); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("unshare the cgroup namespace: %w", err)
	}
	if err := unix.Sethostname([]byte(n.getName())); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	if err := n.mountFileSystems(hierarchies); err != nil {
		return err
	}
	return n.runServices()
}

// mountFileSystems hides each path of the host that the kubelet, containerd or a CNI plugin writes to.
func (n node) mountFileSystems(hierarchies []hierarchy) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("stop mount propagation to the lab: %w", err)
	}
	// The kubelet finds hierarchies in mountinfo, which also lists covered mounts.
	if err := unix.Unmount(cgroupRoot, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount %s: %w", cgroupRoot, err)
	}
	type mount struct {
		source, target, fsType string
		flags                  uintptr
		options                string
	}
	mounts := []mount{
		{source: "proc", target: "/proc", fsType: "proc"},
		{source: "sysfs", target: "/sys", fsType: "sysfs"},
		{source: "tmpfs", target: cgroupRoot, fsType: "tmpfs", options: "mode=755"},
		{source: "tmpfs", target: "/run", fsType: "tmpfs", options: "mode=755"},
		// A user namespace can mount procfs only if some instance has no part covered, and /proc is covered below.
		{source: "proc", target: "/run/uncovered-proc", fsType: "proc"},
		{source: n.getPath("lib"), target: "/var/lib", flags: unix.MS_BIND},
		{source: n.getPath("log"), target: "/var/log", flags: unix.MS_BIND},
		{source: filepath.Join(n.clusterDir, "volumes"), target: provisionerDir, flags: unix.MS_BIND},
	}
	for _, h := range hierarchies {
		target := filepath.Join(cgroupRoot, h.controllers)
		mounts = append(mounts, mount{source: "cgroup", target: target, fsType: "cgroup", options: h.controllers})
	}
	// The kubelet writes sysctls in these directories, which no namespace isolates.
	for _, dir := range []string{"/proc/sys/kernel", "/proc/sys/vm"} {
		mounts = append(mounts,
			mount{source: dir, target: dir, flags: unix.MS_BIND},
			mount{target: dir, flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY},
		)
	}
	for _, m := range mounts {
		if m.flags == unix.MS_BIND {
			_ = os.MkdirAll(m.source, 0o755) // the mount reports it
		}
		_ = os.MkdirAll(m.target, 0o755)
		if err := unix.Mount(m.source, m.target, m.fsType, m.flags, m.options); err != nil {
			return fmt.Errorf("mount %q on %s: %w", m.source, m.target, err)
		}
	}
	return nil
}

// runServices runs containerd and the kubelet in one mount namespace. The kubelet is also in the user namespace
// that owns it, because only there does it accept read-only sysctls. containerd is not, because an idmapped mount
// needs privileges over the file system.
func (n node) runServices() error {
	identityMap := []syscall.SysProcIDMap{{Size: 1 << 30}}
	holder := newCommand("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:                 unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings:                identityMap,
		GidMappings:                identityMap,
		GidMappingsEnableSetgroups: true,
	}
	if err := holder.Start(); err != nil {
		return fmt.Errorf("create the kubelet's namespaces: %w", err)
	}
	newNodeCommand := func(args ...string) *exec.Cmd {
		return newCommand("nsenter", append([]string{"--mount", "--target", strconv.Itoa(holder.Process.Pid)}, args...)...)
	}
	if err := runCommand(newNodeCommand("mount", "--make-rshared", "/")); err != nil {
		return err
	}
	containerd := newNodeCommand("containerd", "--config", n.getPath("containerd.toml"))
	if err := startWithLog(containerd, n.clusterDir, n.getName()+"-containerd"); err != nil {
		return err
	}
	if err := waitUntil(checkContainerdSocket, nil); err != nil {
		return err
	}
	archives, _ := filepath.Glob(filepath.Join(n.clusterDir, "images", "*.tar"))
	for _, archive := range archives {
		importer := newNodeCommand("ctr", "--namespace=k8s.io", "images", "import", "--local", archive)
		if err := runCommand(importer); err != nil {
			return err
		}
	}
	kubelet := newNodeCommand("--user", "kubelet",
		"--config", n.getPath("kubelet.yaml"), "--kubeconfig", n.getPath("kubeconfig"), "--node-ip", n.getIP())
	// catatonit reaps the shims that containerd detaches, and ends the node if the kubelet exits.
	reaper := newCommand("catatonit", append([]string{"--"}, kubelet.Args...)...)
	return unix.Exec(reaper.Path, reaper.Args, reaper.Env)
}

func checkContainerdSocket() error {
	_, err := os.Stat("/run/containerd/containerd.sock")
	return err
}
