package agent

import (
	"path/filepath"
	"time"

	"github.com/sluice/sluice/policy/hostenv"
)

// Part is the part of an agent that a sandbox holds.
type Part int

// The parts.
const (
	// Process is the agent itself.
	Process Part = iota
	// Commands are the shell commands of an agent that is a sandboxed Process.
	Commands
	// WrappedCommands are the shell commands of an agent that runs outside.
	WrappedCommands
)

// Launch selects an agent's profile for a sandbox. The zero value selects none.
type Launch struct {
	Name string
	Part Part
	// ChannelDir contains the socket through which the Process starts its Commands.
	ChannelDir string
	// ShellProgram is the path of sluice-sh, which replaces the shells of the Process.
	ShellProgram string
	// StartupFile is the name of the user's shell's start-up file, and StartupScript its content in the sandbox.
	StartupFile, StartupScript string
}

// GetLinkDir returns the directory of the symlinks to sluice-sh that installs create.
func GetLinkDir(host *hostenv.Host) string { return host.ExpandTemplate("$DATA/sluice/bin") }

// GetUserDir returns the directory of the user's own profiles.
func GetUserDir(host *hostenv.Host) string {
	return filepath.Join(filepath.Dir(host.SettingsFile()), "agents")
}

// HookMarker is set once the agent's hook has been called in the project at root. The rules of such an agent let it run
// sluice-sh without a prompt, so a model must not be able to name another project.
func (p *Profile) HookMarker(host *hostenv.Host, root string) hostenv.Marker {
	return host.Marker("hooked-projects", p.Name+"\x00"+root, time.Hour)
}
