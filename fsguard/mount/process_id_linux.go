package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// processID identifies a process of the host's /proc. The start time distinguishes processes that reuse a PID.
type processID struct {
	pid       int
	startTime string
}

func (p processID) String() string { return strconv.Itoa(p.pid) + "-" + p.startTime }

func parseProcessID(text string) (processID, bool) {
	pidText, startTime, found := strings.Cut(text, "-")
	pid, err := strconv.Atoi(pidText)
	return processID{pid: pid, startTime: startTime}, found && err == nil
}

// readOwnProcessID reads /proc because getpid(2) returns 1 in an init process.
var readOwnProcessID = sync.OnceValues(func() (processID, error) {
	status, err := readProcessStatus("self")
	return status.id, err
})

type processState int

const (
	processRunning processState = iota
	processStopped
	// processExited means that every thread has released its descriptors and namespaces.
	// For an init process, it also means that no process is left in its PID namespace.
	processExited
)

func (p processID) readState() processState {
	status, err := readProcessStatus(strconv.Itoa(p.pid))
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ESRCH):
		return processExited
	case err != nil:
		return processRunning
	case status.id != p:
		return processExited
	}
	return status.state
}

type processStatus struct {
	id    processID
	state processState
}

func readProcessStatus(name string) (processStatus, error) {
	data, err := os.ReadFile("/proc/" + name + "/stat")
	if err != nil {
		return processStatus{}, err
	}
	return parseProcessStatus(string(data))
}

// parseProcessStatus parses the format of proc_pid_stat(5).
func parseProcessStatus(text string) (processStatus, error) {
	// These index the fields after the command name, which may contain spaces and parentheses.
	const stateIndex, threadCountIndex, startTimeIndex = 0, 17, 19
	pidText, _, _ := strings.Cut(text, " ")
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	pid, err := strconv.Atoi(pidText)
	if err != nil || len(fields) <= startTimeIndex {
		return processStatus{}, fmt.Errorf("malformed process status %q", text)
	}
	status := processStatus{id: processID{pid: pid, startTime: fields[startTimeIndex]}}
	switch fields[stateIndex] {
	case "T":
		status.state = processStopped
	case "Z", "X":
		// The main thread is a zombie while the other threads are still exiting.
		if fields[threadCountIndex] == "1" || fields[threadCountIndex] == "0" {
			status.state = processExited
		}
	}
	return status, nil
}
