package netrule

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// PortMapping publishes a TCP port of a sandbox on a port of the host's loopback interface.
type PortMapping struct {
	HostPort    uint16 `json:"hostPort"`
	SandboxPort uint16 `json:"sandboxPort"`
}

// ParsePortMapping parses PORT or HOST_PORT:PORT.
func ParsePortMapping(text string) (PortMapping, error) {
	hostText, sandboxText, hasHostPort := strings.Cut(text, ":")
	if !hasHostPort {
		sandboxText = hostText
	}
	hostPort, hostErr := textutil.ParsePort(textutil.TrimInvisible(hostText))
	sandboxPort, sandboxErr := textutil.ParsePort(textutil.TrimInvisible(sandboxText))
	if cmp.Or(hostErr, sandboxErr) != nil {
		return PortMapping{}, fmt.Errorf("expected a port from 1 to 65535, or HOST_PORT:PORT, not %q", text)
	}
	return PortMapping{HostPort: hostPort, SandboxPort: sandboxPort}, nil
}

// String returns the shortest text that [ParsePortMapping] parses to m.
func (m PortMapping) String() string {
	if m.HostPort == m.SandboxPort {
		return strconv.Itoa(int(m.HostPort))
	}
	return fmt.Sprintf("%d:%d", m.HostPort, m.SandboxPort)
}
