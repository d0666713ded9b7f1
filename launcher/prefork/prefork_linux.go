package prefork

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
)

// Result is a started init process, or the error that prevented its start.
type Result struct {
	PID int
	// Socket is the supervisor's end of the control socket.
	Socket int
	// Stderr is the read end of the standard error pipe of the process. [Result.Wait] reads and closes it.
	Stderr int
	Err    error
}

var earlyResult atomic.Pointer[<-chan Result]

// StartEarly starts the init process of the next sandbox. If no sandbox is opened, it exits with this program.
func StartEarly() { earlyResult.Store(new(Start())) }

// Start returns the process that [StartEarly] started, or else starts one.
func Start() <-chan Result {
	if early := earlyResult.Swap(nil); early != nil {
		return *early
	}
	result := make(chan Result, 1)
	go func() { result <- startInitProcess() }()
	return result
}

func startInitProcess() Result {
	sockets, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return Result{Err: os.NewSyscallError("socketpair", err)}
	}
	defer syscall.Close(sockets[1])
	// The pipe is read only after the process has exited, so a write to it must not block.
	var pipe [2]int
	if err := syscall.Pipe2(pipe[:], syscall.O_CLOEXEC|syscall.O_NONBLOCK); err != nil {
		syscall.Close(sockets[0])
		return Result{Err: os.NewSyscallError("pipe", err)}
	}
	defer syscall.Close(pipe[1])
	pid, err := forkInNamespaces(sockets[1], pipe[1])
	if err == nil {
		err = releaseInitProcess(pid, sockets[0])
	}
	if err != nil {
		syscall.Close(sockets[0])
		syscall.Close(pipe[0])
		return Result{Err: err}
	}
	return Result{PID: pid, Socket: sockets[0], Stderr: pipe[0]}
}

// forkInNamespaces starts a process that has the capabilities of its new namespaces, and no mapped IDs yet.
func forkInNamespaces(socket, stderr int) (int, error) {
	const (
		namespaces = syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET |
			syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS
		capSetfcap = 31
		closedFD   = ^uintptr(0) // the Go runtime opens the null device on it
	)
	// With SysProcAttr.UidMappings, Go would copy the address space instead of using vfork. That costs about 2 ms.
	attr := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_VM | syscall.CLONE_VFORK | namespaces}
	for capability := range uintptr(capSetfcap + 1) { // execve drops every capability that is not ambient
		attr.AmbientCaps = append(attr.AmbientCaps, capability)
	}
	return syscall.ForkExec("/proc/self/exe", []string{InitProcessName}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=2"},
		Files: []uintptr{closedFD, closedFD, uintptr(stderr), ControlFD: uintptr(socket)},
		Sys:   attr,
	})
}

// releaseInitProcess maps the IDs of process pid and ends its [WaitForIDMaps]. On failure it kills and reaps it.
func releaseInitProcess(pid, socket int) error {
	err := writeIDMaps(pid)
	if err == nil {
		_, err = syscall.Write(socket, []byte{0})
	}
	if err == nil {
		return nil
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	var status syscall.WaitStatus
	_, _ = syscall.Wait4(pid, &status, 0, nil)
	// The /proc files of an exited process give EACCES, which would be mistaken for a restriction of the host.
	if status.Signal() != syscall.SIGKILL {
		return errors.New("the sandbox's init process exited at start-up; a resource limit may be too low")
	}
	return err
}

// WaitForIDMaps blocks the init process until its parent has mapped its IDs. It returns false if the parent has exited.
func WaitForIDMaps() bool {
	for {
		length, err := syscall.Read(ControlFD, make([]byte, 1))
		if !errors.Is(err, syscall.EINTR) {
			return length == 1
		}
	}
}

func writeIDMaps(pid int) error {
	if err := writeProcFile(pid, "setgroups", "deny"); err != nil {
		return err
	}
	if err := writeProcFile(pid, "uid_map", formatIDMap(os.Geteuid(), readParentIDMap("uid_map"))); err != nil {
		return err
	}
	return writeProcFile(pid, "gid_map", formatIDMap(os.Getegid(), readParentIDMap("gid_map")))
}

func writeProcFile(pid int, name, content string) error {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+name, syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		_, err = syscall.Write(fd, []byte(content))
		syscall.Close(fd)
	}
	return os.NewSyscallError("write "+name, err)
}

// readParentIDMap returns /proc/self/name for root, which maps all its IDs so that files show their real owners.
// It returns nil for other users.
func readParentIDMap(name string) []byte {
	if os.Geteuid() != 0 {
		return nil
	}
	content, _ := os.ReadFile("/proc/self/" + name) // without it, only root's own ID is mapped
	return content
}

// formatIDMap returns an identity mapping of each range in parentMap, or of id alone if parentMap is empty.
func formatIDMap(id int, parentMap []byte) string {
	if len(parentMap) == 0 {
		return strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1"
	}
	var text []byte
	for line := range bytes.Lines(parentMap) {
		fields := bytes.Fields(line) // user_namespaces(7): first ID inside, first ID outside, length
		text = append(text, string(fields[0])+" "+string(fields[0])+" "+string(fields[2])+"\n"...)
	}
	return string(text)
}
