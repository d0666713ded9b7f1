package detach

import (
	"errors"
	"os/exec"
)

// NewCommand fails, because Windows has no sandbox for a daemon to hold.
func NewCommand(...string) (*exec.Cmd, error) { return nil, errors.ErrUnsupported }
