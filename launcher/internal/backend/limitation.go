package backend

// LimitationCode identifies a limitation. The codes of package netns are also valid.
type LimitationCode string

// The codes that do not concern a network helper.
const (
	// NoSeccompListener means that another program holds the process's one seccomp listener, as on WSL 2.
	NoSeccompListener LimitationCode = "no-seccomp-listener"
	// SharedLoopback means that the command uses the host's loopback interface, on which some ports are denied.
	SharedLoopback LimitationCode = "shared-loopback"
	// NoHandshakeQueue means that the kernel lacks NFQUEUE, so a captured connection is accepted before it is evaluated.
	NoHandshakeQueue LimitationCode = "no-nfqueue"
	// NoTracing means that tracing was requested from a backend that does not support it.
	NoTracing LimitationCode = "no-tracing"
)

// Limitation is a feature that is unavailable to a command. It never weakens the sandbox.
type Limitation struct {
	Code LimitationCode `json:"code"`
	// Message names the cause and its effect.
	Message string `json:"message"`
	// Fix is the remedy, or "".
	Fix string `json:"fix,omitempty"`
}
