package unconfined

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

func requestNewGroup(*exec.Cmd) bool { return false }

func signalGroup(*os.Process, syscall.Signal) error { return errors.ErrUnsupported }
