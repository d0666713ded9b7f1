package prompt

import (
	"errors"
)

// Windows runs no sandboxed commands, so the user is never prompted.

func isForegroundProcessGroup(int) bool { return false }
func discardInput(int) error            { return errors.ErrUnsupported }
