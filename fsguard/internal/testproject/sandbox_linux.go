package testproject

import (
	"bytes"
	"errors"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/fsguard/mount"
)

// EnterNamespaces starts the test binary again as root of new user, mount and PID namespaces, and exits with its
// status. In that process it returns. Call it first in TestMain.
func EnterNamespaces() {
	if os.Getpid() == 1 {
		if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
			log.Fatal("mount /proc: ", err)
		}
		return
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Fatal("create namespaces: ", err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

// HandleOverlayRequest serves the overlays in this process, as a sandbox's init process does.
func HandleOverlayRequest(request mount.OverlayRequest, fds ...int) ([]int, error) {
	return mount.HandleOverlayRequest(request, fds)
}

// Command is a shell script that runs in the project's mounts, without capabilities.
type Command struct {
	project     *Project
	guard       *fsguard.Guard
	watcher     *mount.Watcher
	cmd         *exec.Cmd
	output      bytes.Buffer
	stopWatcher chan struct{}
}

// Run runs script in the project's mounts, and returns its output. The script must succeed.
func (p *Project) Run(script string) string {
	p.T.Helper()
	return p.Start(script).Wait()
}

// Start starts script in the project's mounts. The policy does not see which programs it calls.
func (p *Project) Start(script string) *Command {
	p.T.Helper()
	files := p.Resolve("sh")
	guard, err := fsguard.Prepare(p.LoadPolicy().Host, files, fsguard.Options{Reporter: p.NewReporter()})
	RequireNoError(p.T, err)
	_, err = guard.MountOverlays(HandleOverlayRequest)
	RequireNoError(p.T, errors.Join(err, guard.Monitor.RecordBaseline()))
	c := &Command{project: p, guard: guard, stopWatcher: make(chan struct{})}
	c.cmd = exec.Command("setpriv", "--bounding-set=-all", "timeout", "20", "sh", "-ec", script)
	c.cmd.Dir = p.Options.Dir
	c.cmd.Env = p.LoadPolicy().BuildEnv(files).List()
	c.cmd.Stdout = &c.output
	c.cmd.Stderr = &c.output
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		started <- c.startInMounts()
	}()
	RequireNoError(p.T, <-started)
	guard.Monitor.Watch(c)
	go c.watcher.Run(c.stopWatcher, func(err error) { p.T.Error(err) })
	return c
}

func (c *Command) startInMounts() error {
	tree, err := mount.Build(c.guard.Plan, nil)
	if err != nil {
		return err
	}
	defer tree.Close()
	c.watcher, err = tree.Watcher(c.guard.Plan)
	if err = errors.Join(err, tree.Enter()); err != nil {
		return err
	}
	return c.cmd.Start()
}

// Wait returns the script's output, after the last quarantine check. The script must succeed.
func (c *Command) Wait() string {
	c.project.T.Helper()
	err := c.cmd.Wait()
	close(c.stopWatcher)
	if err = errors.Join(err, c.guard.Close()); err != nil {
		c.project.T.Fatalf("%s: %v: %s", c.cmd, err, &c.output)
	}
	return c.output.String()
}

// Unmount implements [quarantine.Sandbox].
func (c *Command) Unmount(paths []string) error {
	return c.watcher.Adjust(mount.Adjustment{Unmount: paths})
}

// MountReadOnly implements [quarantine.Sandbox].
func (c *Command) MountReadOnly(path string) error {
	return c.watcher.Adjust(mount.Adjustment{ReadOnly: []string{path}})
}

// Retain implements [quarantine.Sandbox]. A test does not need the faster exit that it gives.
func (c *Command) Retain(int) {}

// Kill implements [quarantine.Sandbox].
func (c *Command) Kill() { _ = c.cmd.Process.Signal(unix.SIGTERM) }
