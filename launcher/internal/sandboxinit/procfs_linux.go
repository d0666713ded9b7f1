package sandboxinit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mountProcfs returns a detached proc file system of the sandbox's pid namespace. The init process keeps the
// host's mount namespace, so its own /proc lists the host's processes.
func mountProcfs() (*os.Root, error) {
	type result struct {
		root *os.Root
		err  error
	}
	done := make(chan result)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with its mount namespace
		root, err := mountProcfsOnThread()
		done <- result{root, err}
	}()
	mounted := <-done
	if mounted.err != nil {
		return nil, fmt.Errorf("mount proc: %w", mounted.err)
	}
	return mounted.root, nil
}

func mountProcfsOnThread() (*os.Root, error) {
	// fsopen needs CAP_SYS_ADMIN in the user namespace that owns the caller's mount namespace.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nil, err
	}
	context, err := unix.Fsopen("proc", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	const attributes = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC
	tree, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
	if err != nil {
		return nil, err
	}
	defer unix.Close(tree)
	return os.OpenRoot(formatProcFDPath(tree))
}

// processStat holds fields of /proc/PID/stat; see proc_pid_stat(5).
type processStat struct {
	pid       int
	parentPID int
	name      string
	// state is R, S, D, T or Z.
	state byte
	// session is 0 for a session that began outside the pid namespace.
	session int
	// group is 0 for a process group that began outside the pid namespace.
	group       int
	startTicks  uint64
	hasExecuted bool
	cpuTicks    uint64
	threadCount int
}

var errMalformedStat = errors.New("malformed /proc/PID/stat")

func parseProcessStat(text []byte) (processStat, error) {
	// The name can contain any byte, so it ends at the last parenthesis.
	nameStart := bytes.IndexByte(text, '(')
	nameEnd := bytes.LastIndexByte(text, ')')
	if nameStart < 0 || nameEnd < nameStart {
		return processStat{}, errMalformedStat
	}
	const (
		firstField     = 3
		lastField      = 22
		forkedNoExecPF = 0x40 // PF_FORKNOEXEC
	)
	fields := strings.Fields(string(text[nameEnd+1:]))
	if len(fields) <= lastField-firstField {
		return processStat{}, errMalformedStat
	}
	parseField := func(number int) uint64 {
		value, _ := strconv.ParseUint(fields[number-firstField], 10, 64) // an exiting process shows -1
		return value
	}
	pid, err := strconv.Atoi(string(bytes.TrimSpace(text[:nameStart])))
	return processStat{
		pid:         pid,
		name:        string(text[nameStart+1 : nameEnd]),
		parentPID:   int(parseField(4)),
		state:       fields[0][0],
		session:     int(parseField(6)),
		group:       int(parseField(5)),
		startTicks:  parseField(22),
		hasExecuted: parseField(9)&forkedNoExecPF == 0,
		cpuTicks:    parseField(14) + parseField(15),
		threadCount: int(parseField(20)),
	}, err
}

// listProcesses returns the live processes in procfs, except for the init process.
func listProcesses(procfs *os.Root) []processStat {
	return slices.DeleteFunc(listProcessesAndZombies(procfs), func(p processStat) bool { return !p.isLive() })
}

func listProcessesAndZombies(procfs *os.Root) []processStat {
	directory, err := procfs.Open(".")
	if err != nil {
		return nil // the caller's timeouts apply to a process that is not listed
	}
	defer directory.Close()
	names, _ := directory.Readdirnames(0) // in an os.Root, ReadDir would call lstat for each entry
	var processes []processStat
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == 1 {
			continue
		}
		text, _ := procfs.ReadFile(name + "/stat") // empty if the process has exited
		process, err := parseProcessStat(text)
		if err == nil {
			processes = append(processes, process)
		}
	}
	return processes
}

func (p processStat) isLive() bool { return p.state != 'Z' || p.threadCount > 1 }

// findLiveTask returns the directory in procfs that shows the process's memory and namespaces.
// That of the main thread is empty if that thread has exited before the others.
func (p processStat) findLiveTask(procfs *os.Root) string {
	directory := strconv.Itoa(p.pid)
	if p.state != 'Z' || !p.isLive() {
		return directory
	}
	tasks, _ := fs.ReadDir(procfs.FS(), directory+"/task") // the process may have exited
	for _, task := range tasks {
		if task.Name() != directory {
			return directory + "/task/" + task.Name()
		}
	}
	return directory
}

func (p processStat) isRunnable() bool { return p.state == 'R' || p.state == 'D' }

func (p processStat) isBlockedOnPipeWrite(procfs *os.Root) bool {
	function, _ := procfs.ReadFile(strconv.Itoa(p.pid) + "/wchan")
	return bytes.Contains(function, []byte("pipe_write"))
}

func (p processStat) readsFromPipe(procfs *os.Root) bool {
	target, _ := procfs.Readlink(strconv.Itoa(p.pid) + "/fd/0")
	return strings.HasPrefix(target, "pipe:")
}
