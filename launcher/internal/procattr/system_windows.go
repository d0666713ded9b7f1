package procattr

import (
	"errors"
	"os/exec"
)

// Start starts cmd, which is possible only without changes.
func (c Changes) Start(cmd *exec.Cmd) error {
	if !c.IsEmpty() {
		return errors.ErrUnsupported
	}
	return cmd.Start()
}
