package supervisor

import (
	"os"
	"syscall"
)

// Windows has no sandbox, and so runs no command.

func newSessionAttributes(bool) *syscall.SysProcAttr { return nil }
func hasForegroundJob(*os.File) bool                 { return false }
