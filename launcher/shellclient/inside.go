package shellclient

import (
	"os"

	"github.com/sluice/sluice/launcher/prefork"
)

// IsInsideSandbox reports whether this process is in a sandbox on Linux. It does not use SLUICE_SANDBOX, which a
// project's .env file can set for an agent outside.
func IsInsideSandbox() bool {
	commandLine, _ := os.ReadFile("/proc/1/cmdline") // other systems have none
	return string(commandLine) == prefork.InitProcessName+"\x00"
}
