// Package cloud describes sessions that have their own copy of a project, and that can be stopped and resumed.
//
// A [Backend] provides a session's storage and compute: package kube on a Kubernetes cluster, and package local on this
// machine. Each active session runs one supervisor (package supervisor), which a client reaches over a byte stream.
//
// It is the implementation of `sluice cloud`, and not a supported API.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/policy/textutil"
)

// The errors of a [Backend].
var (
	ErrNotFound = errors.New("there is no such session")
	ErrExists   = errors.New("a session has that name")
)

// Spec is what a session is created with. It contains no secret.
type Spec struct {
	// ID is random, and differs between two sessions that had the same name.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Project is the name of the project's directory.
	Project     string        `json:"project"`
	IdleTimeout time.Duration `json:"idleTimeout"`

	// The local backend ignores the remaining fields. A zero value selects the default.
	Image        string `json:"image,omitempty"`
	RuntimeClass string `json:"runtimeClass,omitempty"`
	MemoryBytes  int64  `json:"memoryBytes,omitempty"`
	StorageBytes int64  `json:"storageBytes,omitempty"`
}

// State is the stage of a session's life cycle.
type State string

// The states.
const (
	Active  State = "active"
	Stopped State = "stopped"
	Deleted State = "deleted"
)

// Session is a backend's view of one session.
type Session struct {
	Spec
	State   State     `json:"state"`
	Created time.Time `json:"created"`
	// Detail explains a state that the user did not ask for, such as a pending start or a crash.
	Detail string `json:"detail,omitempty"`
}

// ReportProgress receives a description of what a backend is waiting for, whenever that changes.
type ReportProgress func(text string)

// Backend keeps all state of its sessions, so that any client can use them. Its methods may be called concurrently,
// also by different clients.
type Backend interface {
	// Create fails with [ErrExists]. The session need not be active until Connect.
	Create(ctx context.Context, spec Spec) error
	// Get fails with [ErrNotFound].
	Get(ctx context.Context, name string) (Session, error)
	// List omits deleted sessions.
	List(ctx context.Context) ([]Session, error)
	// Connect makes the session active if it is not, and returns a stream to its supervisor.
	// If the session cannot start, the error has the cause.
	Connect(ctx context.Context, name string, report ReportProgress) (io.ReadWriteCloser, error)
	// Stop sends SIGTERM to the supervisor, and returns when the session uses no compute. It keeps the storage.
	Stop(ctx context.Context, name string) error
	// Delete returns when the compute and the storage are gone. It keeps the usage record.
	Delete(ctx context.Context, name string) error
	// ListUsage includes deleted sessions.
	ListUsage(ctx context.Context) ([]UsageRecord, error)
}

var namePattern = textutil.LazyRegexp(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)

// CheckName returns an error unless name can be part of a file's name, and of a Kubernetes object's.
func CheckName(name string) error {
	if !namePattern().MatchString(name) {
		return fmt.Errorf("a session's name is 1 to 40 lower-case letters, digits and inner hyphens, not %q", name)
	}
	return nil
}
