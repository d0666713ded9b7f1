package prefork

import (
	"bytes"
	"errors"
	"strconv"
	"syscall"
)

// maxCrashOutputSize is the default capacity of a pipe.
const maxCrashOutputSize = 64 << 10

// CrashError reports that the init process panicked, or was terminated by a fault.
type CrashError struct {
	Status syscall.WaitStatus
	// Output is the standard error of the process: the panic message and the stack trace.
	// It is empty after a fault such as SIGSEGV, for which the init process has no handler.
	Output string
}

func (e *CrashError) Error() string {
	reason := "exit status " + strconv.Itoa(e.Status.ExitStatus())
	if e.Status.Signaled() {
		reason = "signal: " + e.Status.Signal().String()
	}
	message := "the sandbox's init process crashed (" + reason + ")"
	if e.Output != "" {
		message += ": " + e.Output
	}
	return message
}

// Wait reaps the init process and closes r.Stderr. It returns a [*CrashError]
// unless the process exited with status 0 or was terminated by SIGKILL.
func (r Result) Wait() error {
	defer syscall.Close(r.Stderr)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(r.PID, &status, 0, nil)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(r.PID, &status, 0, nil)
	}
	// After ECHILD, in a program that reaps every child itself, only the output shows a crash.
	if err == nil && (status == 0 || status.Signal() == syscall.SIGKILL) {
		return nil
	}
	output := make([]byte, maxCrashOutputSize)
	length, _ := syscall.Read(r.Stderr, output) // nonblocking
	output = bytes.TrimSpace(output[:max(length, 0)])
	if err != nil && len(output) == 0 {
		return nil
	}
	return &CrashError{Status: status, Output: string(output)}
}
