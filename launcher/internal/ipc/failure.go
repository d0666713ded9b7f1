package ipc

import (
	"errors"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/limits"
)

// Cause classifies a [Failure].
type Cause int

// The causes.
const (
	CauseOther         Cause = iota
	CauseUnsupported         // a step that every sandbox needs failed; Errno tells whether it always will
	CauseNotFound            // the program does not exist
	CauseNotExecutable       // the program cannot be executed
)

// Stage is the step of the init process at which a [Failure] occurred.
type Stage int

// The stages.
const (
	StageNone       Stage = iota // the failure is not part of the start of a sandbox or a command
	StageInitialize              // hardening the init process and opening the proxy's sockets
	StageNetwork                 // configuring interfaces, routes or the packet queue
	StageFirewall                // running iptables
	StageSlirp                   // waiting for slirp4netns
	StageValidate                // checking a Spawn request
	StageMount                   // building and entering the command's file tree
	StageMountProc               // the kernel denied the command's /proc mount
	StageConfine                 // dropping privileges and installing the seccomp filter
	StageExec                    // executing the program
)

// Failure is the encoding of an error between processes: from the init process
// to the supervisor, and from a session daemon to its client.
type Failure struct {
	Text, Hint string
	Cause      Cause
	Stage      Stage
	// Errno is the system call's error, or 0.
	Errno syscall.Errno
	// Exit is set if the error is a command's exit status.
	Exit *ExitStatus
	// OnlyExit is set if the error consists of nothing but Exit.
	OnlyExit bool
	// TimedOut is set if the command's timeout expired.
	TimedOut bool
	// Violation is set if a resource limit killed the command, and LimitSource is where the limit was set.
	Violation   *limits.Violation
	LimitSource SettingSource
}

// SettingSource has the fields of settings.Source, which the init process must not import.
type SettingSource struct {
	Origin, Name string
	Line         int
}

// ExitStatus is the exit code of a command, and the signal that terminated it, if any.
type ExitStatus struct {
	Code   int
	Signal syscall.Signal
}

func (f *Failure) Error() string { return f.Text }

// NewFailure returns the Failure in the chain of err, or else one with the text and the errno of err.
// It returns nil if err is nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &Failure{Text: err.Error(), Errno: errno}
}
