// Package lab builds a closed network for tests and benchmarks. No route leads out of it.
//
//	workstation 192.168.77.2 ── router, with the LAN host and DNS ── internet host 203.0.113.10
//
// The calling program is the workstation: [Enter] runs it again in namespaces of
// its own, and the servers are its goroutines. It needs root.
package lab

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// Bin holds the programs under test. It lies in a system directory, so sandboxes see it.
	Bin = "/usr/local/sbin"
	// Path is the PATH of the lab's users.
	Path = Bin + ":/usr/local/bin:/usr/bin:/bin:/usr/sbin"

	scratchVar = "SLUICE_LAB"
)

//go:embed programs.sh
var buildPrograms string

// Enter returns only in the copy of the program that runs inside the lab.
func Enter() *Lab {
	if scratch := os.Getenv(scratchVar); scratch != "" {
		l := &Lab{scratch: scratch}
		if err := l.buildNetwork(); err != nil {
			fmt.Fprintln(os.Stderr, "lab:", err)
			os.Exit(1)
		}
		mountHostTools()
		return l
	}
	err := reexecInNamespaces()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(max(exit.ExitCode(), 1))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
	os.Exit(0)
	return nil
}

func reexecInNamespaces() error {
	if os.Geteuid() != 0 {
		return errors.New("building the lab needs root; use make test or make bench")
	}
	scratch, err := os.MkdirTemp("/var/tmp", "sluice-lab")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	build := exec.Command("sh", "-c", buildPrograms, "programs.sh", scratch+"/bin")
	if built := os.Getenv("SLUICE_LAB_PROGRAMS"); built != "" { // for a container, which has no Go
		build = exec.Command("cp", "-r", built, scratch+"/bin")
	}
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build: %s", out)
	}
	// The shell is process 1, and collects orphans.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `"$@"; exit $?`, "lab", self}, os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), scratchVar+"="+scratch)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		Unshareflags: unix.CLONE_NEWNS,
		Setsid:       true,
		Pdeathsig:    unix.SIGKILL,
	}
	return cmd.Run()
}

// setUpFileSystem gives the workstation its own /home, /etc and devices.
func (l *Lab) setUpFileSystem() error {
	dir := func(name string) string {
		path := filepath.Join(l.scratch, name)
		_ = os.MkdirAll(path, 0o755) // the mount reports it
		return path
	}
	bind := func(from, to string) error { return unix.Mount(from, to, "", unix.MS_BIND, "") }
	// The upper layer is in memory, since a container's own files may already be an overlay.
	layers := dir("layers")
	err := errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", layers, "tmpfs", 0, "mode=755"))
	return errors.Join(
		err,
		unix.Mount(
			"overlay",
			"/etc",
			"overlay",
			0,
			"lowerdir=/etc,upperdir="+dir("layers/etc")+",workdir="+dir("layers/work"),
		),
		unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, ""),
		bind(dir("home"), "/home"),
		bind(dir("bin"), Bin),
		// As distributions ship it.
		unix.Mknod(
			layers+"/tun",
			unix.S_IFCHR,
			int(unix.Mkdev(10, 200)),
		),
		os.Chmod(layers+"/tun", 0o666),
		bind(layers+"/tun", "/dev/net/tun"),
		os.RemoveAll("/etc/sluice"),
		os.Mkdir("/etc/sluice", 0o755),
		os.WriteFile(Bin+"/leaks", []byte(leaks), 0o755),
		overrideFile("/etc/resolv.conf", "nameserver "+DNS.String()+"\nsearch lan.test\n"),
		overrideFile("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"),
	)
}

// leaks is a script that prints what a command can read of its surroundings, for a test to search.
const leaks = `#!/bin/sh
env
cat /proc/*/environ /proc/*/cmdline
find "$HOME" /tmp /dev/sluice /dev/shm -type f -size -1000k -exec cat {} +
exit 0
`

func overrideFile(path, content string) error {
	_ = os.Remove(path) // it may be a link
	return os.WriteFile(path, []byte(content), 0o644)
}

func appendTo(path, content string) error {
	old, _ := os.ReadFile(path)
	return overrideFile(path, string(old)+content)
}

// User is an ordinary user of the workstation.
type User struct {
	Name, Home string
	ID         int
}

// AddUser makes a user who owns home.
func (l *Lab) AddUser(home string) (User, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users++
	u := User{Name: fmt.Sprint("dev", l.users), Home: home, ID: 42000 + l.users}
	add := func(path, line string) error {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = f.WriteString(line)
		return errors.Join(err, f.Close())
	}
	return u, errors.Join(
		add("/etc/passwd", fmt.Sprintf("%s:*:%d:%d::%s:/bin/bash\n", u.Name, u.ID, u.ID, home)),
		add("/etc/group", fmt.Sprintf("%s:x:%d:\n", u.Name, u.ID)),
		os.MkdirAll(filepath.Join(home, "project"), 0o755),
		exec.Command("chown", "-R", fmt.Sprintf("%d:%d", u.ID, u.ID), home).Run(),
	)
}

// Environ is the user's environment.
func (u User) Environ() []string {
	return []string{"HOME=" + u.Home, "USER=" + u.Name, "PATH=" + toolPath + Path, "TERM=xterm", "LANG=C.UTF-8"}
}

// Command returns a command that the user runs in their project.
func (u User) Command(name string, args ...string) *exec.Cmd {
	if path := filepath.Join(Bin, name); unix.Access(path, unix.X_OK) == nil {
		name = path
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = filepath.Join(u.Home, "project")
	cmd.Env = u.Environ()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u.ID), Gid: uint32(u.ID)}}
	return cmd
}
