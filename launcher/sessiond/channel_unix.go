//go:build unix

package sessiond

import (
	"net"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
	"github.com/sluice/sluice/launcher/internal/usersocket"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent/shellpath"
)

// Channel lets a sandboxed agent start commands in another session. It offers nothing else, and nothing that its client
// sends affects the policy. Whoever can reach its directory can use it.
type Channel struct {
	// Session runs the commands.
	Session     *launcher.Session
	NewReporter NewReporter
	// GetAgentEnv returns the variables with which the agent was started.
	GetAgentEnv func() []string
	// OnCommandExit is called after each command.
	OnCommandExit func()
}

// Listen serves the channel in directory until the returned listener is closed.
func (c *Channel) Listen(directory string) (net.Listener, error) {
	attributes, err := inherited.ReadForChildren()
	if err != nil {
		return nil, err
	}
	listener, err := usersocket.Listen(directory, shellpath.ChannelName)
	if err != nil {
		return nil, err
	}
	runner := &commandRunner{session: c.Session, attributes: attributes, onCommandExit: c.OnCommandExit}
	go usersocket.Serve(listener, func(socket *net.UnixConn) {
		runner.serveShellConn(socket, c.NewReporter, c.prepareCommand)
	})
	return listener, nil
}

// prepareCommand keeps the client's variables from the discovery of grants.
func (c *Channel) prepareCommand(command *Command) error {
	profile := c.Session.Policy().Agent
	isPrivate := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return profile.Keys[name] != nil || slices.Contains(profile.PrivateEnv, name)
	}
	command.callerEnv = policy.CallerEnv{
		Initial: slices.DeleteFunc(slices.Clone(c.GetAgentEnv()), isPrivate),
		Current: slices.DeleteFunc(command.Env, isPrivate),
	}
	command.Env = nil
	return nil
}
