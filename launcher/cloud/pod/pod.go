// Package pod has what the pod of a cloud session, the programs in it and the administrator's policy agree on.
// It is not a supported API.
package pod

// The paths in a pod.
const (
	// HomeDir is the session's volume.
	HomeDir = "/home/agent"
	// ProgramDir is an emptyDir volume, to which an init container copies sluice's programs.
	ProgramDir = "/opt/sluice/bin"
	// RuntimeDir is an emptyDir volume in memory, which has the supervisor's socket.
	RuntimeDir = "/run/sluice"
	// ManagedSettingsFile is mounted from the administrator's ConfigMap.
	ManagedSettingsFile = "/etc/sluice/managed-settings.json"
)

// UserID owns the volume, and runs the supervisor and every command.
const UserID = 1000

// The hidden subcommands of sluice-cloud that a pod runs.
const (
	// PrepareCommand is the init container's. It fills ProgramDir, and gives HomeDir to UserID if it runs as root.
	PrepareCommand = "prepare-pod"
	// ServeCommand is the main container's. It takes the session's cloud.Spec in JSON, and exits with 0
	// after the idle timeout or SIGTERM.
	ServeCommand = "serve-pod"
	// ConnectCommand relays its standard input and output to the supervisor, and waits for that to listen.
	ConnectCommand = "connect-pod"
)

// ReadyByte is the first output of [ConnectCommand], which it writes when it has reached the supervisor.
const ReadyByte = '+'
