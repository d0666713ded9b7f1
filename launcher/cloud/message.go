package cloud

// Setup is what a session keeps from the machine that created it. It contains no secret.
type Setup struct {
	// Settings is a settings file.
	Settings []byte
	// TrustedProjectFile is the content of the project's settings file, if the user trusts it.
	TrustedProjectFile []byte
	GitName, GitEmail  string
}

// Credentials stay in the supervisor's memory, and so must be sent again after a resume.
type Credentials struct {
	// Variables are used only if the session's settings, or the profile of an agent that it runs, name them.
	Variables map[string]string
	// Git has the attributes of git-credential(1), by host.
	Git map[string]string
}

// WindowSize is the size of a terminal.
type WindowSize struct{ Rows, Columns uint16 }

// Command is a command for a session.
type Command struct {
	Args []string
	// Terminal is the value of TERM. If it is not empty, the command gets a terminal of Size.
	Terminal string
	Size     WindowSize
}

// Status is what an active session's supervisor reports.
type Status struct {
	ID           string
	IsConfigured bool
	// HasGitCredentials is set once a client has sent [Credentials.Git].
	HasGitCredentials bool
}

// GitHubTokenVariable carries the token of gh, for which commands get a placeholder.
const GitHubTokenVariable = "GH_TOKEN"

// FindAgentName returns NAME if args is `sluice agent NAME ...`, and otherwise "".
func FindAgentName(args []string) string {
	if len(args) > 2 && args[0] == "sluice" && args[1] == "agent" {
		return args[2]
	}
	return ""
}
