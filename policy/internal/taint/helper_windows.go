package taint

import (
	"os/exec"
)

// startInNewSession is never reached: Windows has no sandbox backend, so no credential helper runs.
func startInNewSession(*exec.Cmd) {}
