// Package shellpath has the paths that sluice-sh and the policy of an agent agree on. It has no imports, because
// sluice-sh starts for every command. It is not a supported API.
package shellpath

const (
	// ChannelDir has the socket ChannelName. It exists only in the sandbox of an agent's own process.
	ChannelDir  = "/dev/sluice/agent"
	ChannelName = "shell"
	// OriginalsDir has, under its usual path, each shell that sluice-sh replaces in that sandbox.
	OriginalsDir = "/dev/sluice/shells"
	// LinkPrefix, followed by an agent's name, is the name of the symlink to sluice-sh that an install creates.
	LinkPrefix = "sluice-sh-"
)

// Names are the shells that sluice-sh replaces.
var Names = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "nu", "pwsh"}
