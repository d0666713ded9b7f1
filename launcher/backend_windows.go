package launcher

import (
	"context"
	"fmt"
	"syscall"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

func newSandbox(backend.Config) backend.Backend { return unsupportedBackend{} }

// HostLimitations returns nil, because Windows has no sandbox.
func HostLimitations(*policy.Resolved) []Limitation { return nil }

// Supported returns an error on an operating system that has no sandbox backend.
func Supported() error {
	return &textutil.HintError{
		Err:  fmt.Errorf("%w: neither file grants nor network rules can be enforced on Windows", ErrUnavailable),
		Hint: "run sluice inside WSL 2",
	}
}

// unsupportedBackend fails to start every command.
type unsupportedBackend struct{ backend.SharedHost }

func (unsupportedBackend) Start(context.Context, *backend.Spec) (backend.Process, error) {
	return nil, Supported()
}

func (unsupportedBackend) Capabilities() Capabilities             { return Capabilities{} }
func (unsupportedBackend) SignalAll(syscall.Signal)               {}
func (unsupportedBackend) Close(context.Context, ipc.Grace) error { return nil }
