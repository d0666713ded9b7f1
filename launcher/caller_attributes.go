package launcher

import (
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/procattr"
	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
	"github.com/sluice/sluice/policy"
)

// sendSessionHint notifies this command's caller of something that only a new session can change.
func (c *Cmd) sendSessionHint(text string) {
	c.session.recorder.sendNoticeTo(text+"; a new session changes that", c.subscriber)
}

// applyCallerAttributes gives a command the umask, nice value and resource limits that its caller has now.
func (s *Session) applyCallerAttributes(c *Cmd, spec *backend.Spec) error {
	if s.singleCommand {
		return nil // the sandbox has just inherited them
	}
	remote, isRemote := procattr.RemoteFrom(c.ctx)
	if !isRemote {
		caller, err := inherited.Read()
		if err != nil {
			return err
		}
		remote = procattr.Remote{Inherited: s.initialAttributes, Caller: caller}
	}
	changes, warnings := procattr.Diff(remote.Inherited, remote.Caller)
	spec.SandboxAttributes = changes
	if isRemote {
		spec.ChildAttributes = changes
	}
	for _, text := range warnings {
		c.sendSessionHint(text)
	}
	return nil
}

// reportFixedSettings applies changed ports, and names what a new run would apply and a running session cannot.
func (s *Session) reportFixedSettings(c *Cmd, p *policy.Policy) {
	// A session's commands share one proxy, which cannot attribute a connection to one of them.
	if c.Env != nil && p.EnvironSelectsOtherUpstream() {
		route := "connects directly"
		if upstream := p.Network.UpstreamProxy(); upstream != nil {
			route = "uses " + upstream.String() + " " + upstream.Source.Label()
		}
		c.sendSessionHint("the command's proxy variables differ from the session's, which " + route)
	}
	for _, err := range s.controller.syncPublishedPorts() {
		s.recorder.sendNoticeTo(err.Error(), c.subscriber)
	}
}
