package sessiond

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/procattr"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// protocolVersion is incremented when a daemon or a client would ignore part of the other's messages about a command.
// A field whose type changes gets a new name, so that any client can still list and stop any session.
const protocolVersion = 4

// DefaultIdleTimeout is how long a session lasts after its last command.
const DefaultIdleTimeout = 30 * time.Minute

// ErrNoSession means that no session has the given name.
var ErrNoSession = errors.New("there is no such session")

// Status describes a session.
type Status struct {
	Name string `json:"name"`
	Root string `json:"root"`
	// Sandboxed is false after BypassForSession, and while the settings disable the sandbox.
	Sandboxed bool `json:"sandboxed"`
	// Running is the number of running commands.
	Running int       `json:"running"`
	Started time.Time `json:"started"`
	// Firewall is set only by ListWithFirewalls.
	Firewall *nssetup.FirewallStatus `json:"firewall,omitempty"`

	ProtocolVersion int `json:"-"`
}

// Spec is the configuration of a new session.
type Spec struct {
	Name    string
	Options policy.Options
	// Idle is the idle timeout. 0 selects DefaultIdleTimeout.
	Idle time.Duration
}

// startRequest is what the daemon reads from its standard input.
type startRequest struct {
	Spec Spec
	// Attributes are those that the daemon inherited, and that its children inherit.
	Attributes procattr.Attributes
}

// Bypass is the user's approval, given at the client's prompt, to run outside the sandbox.
type Bypass int

// The scopes of a bypass.
const (
	BypassNone Bypass = iota
	BypassOnce
	BypassForSession
)

// toAnswer returns launcher.No for an unknown value.
func (b Bypass) toAnswer() launcher.Answer {
	switch b {
	case BypassOnce:
		return launcher.Once
	case BypassForSession:
		return launcher.ForSession
	default:
		return launcher.No
	}
}

// Command is a command for a session.
type Command struct {
	Args, Env []string
	Dir       string
	// PolicyFlags must be empty, or equal to the session's options.
	PolicyFlags policy.Options
	// Protect lists files that no command of the session may modify while this one runs.
	Protect []string
	// Grant is added to the session's rules before the command starts.
	Grant   settings.Fix
	Timeout time.Duration
	Trace   bool
	Bypass  Bypass
	// FDs are the command's descriptor numbers for the descriptors that are sent with the request.
	FDs []int

	// callerEnv is set in place of Env for a sandboxed client.
	callerEnv policy.CallerEnv
}

// Outcome is what a report on a finished command needs in addition to its error.
type Outcome struct {
	Limitations          []launcher.Limitation
	Untrusted, MayBypass bool
}

// Op is a request other than a command.
type Op int

// The operations. Their values are the same in every protocol version.
const (
	OpStop   Op = 1
	OpEnable Op = 2
	// OpPause stops the session's processes until the connection is closed.
	OpPause Op = 3
	// opReadFirewall sets Status.Firewall in the final reply.
	opReadFirewall Op = 4
)

// request has Op or Command set in the first message of a connection, and Signal in later ones.
type request struct {
	Op      Op
	Command *Command
	// Attributes are those of the client.
	Attributes procattr.Attributes
	Signal     syscall.Signal
}

// reply is the greeting, an event, a notice or the final reply.
type reply struct {
	Event  *launcher.Event
	Notice string

	Status  Status
	Outcome Outcome
	Failure *ipc.Failure
}

const socketSuffix = ".sock"

// CheckName returns an error if name is not a valid session name.
func CheckName(name string) error {
	const (
		maxLength       = 64
		validCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	)
	if name == "" || len(name) > maxLength || strings.Trim(strings.ToLower(name), validCharacters) != "" {
		return fmt.Errorf("a session's name is 1 to 64 letters, digits, - and _, not %q", name)
	}
	return nil
}

func checkProtocolVersion(status Status) error {
	if status.ProtocolVersion == protocolVersion {
		return nil
	}
	return &textutil.HintError{
		Err:  errors.New("the session was started by another version of sluice"),
		Hint: "run: sluice session stop " + status.Name,
	}
}
