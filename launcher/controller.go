package launcher

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/launcher/control"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// controlSocketDelay is how long a single command runs before it gets a control socket. Most have exited by then.
const controlSocketDelay = 100 * time.Millisecond

// controller is the [control.Handler] of a session.
type controller struct {
	session   *Session
	startTime time.Time
	denials   recentDenials

	mu       sync.Mutex
	timer    *time.Timer
	server   *control.Server
	isClosed bool

	publishMu sync.Mutex
	// reportedPorts holds the mappings whose failure a command has been notified of.
	reportedPorts map[netrule.PortMapping]error
}

// start opens the control socket: now for a session, and after controlSocketDelay for a single command.
func (c *controller) start() {
	if c.session.singleCommand {
		c.timer = time.AfterFunc(controlSocketDelay, c.openSocket)
	} else {
		c.openSocket()
	}
}

func (c *controller) openSocket() {
	var err error
	c.mu.Lock()
	if !c.isClosed {
		c.server, err = control.Listen(c.session.reloader.getLoaded().Host.StateDir(), c)
	}
	c.mu.Unlock()
	// The output of a single command must not depend on whether it outlasts controlSocketDelay.
	if err != nil && !c.session.singleCommand && !errors.Is(err, errors.ErrUnsupported) {
		c.session.recorder.sendNotice("sluice ps cannot list this sandbox: " + err.Error())
	}
}

func (c *controller) close() {
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isClosed = true
	if c.server != nil {
		c.server.Close()
	}
}

func (c *controller) GetIdentity() control.Identity {
	return control.Identity{
		ID:      c.session.recorder.runID,
		Name:    c.session.config.Name,
		Project: c.session.reloader.getLoaded().Project.Root,
		IsAgent: c.session.reloader.getLoaded().IsAgentProcess(),
		PID:     os.Getpid(),
		Started: c.startTime,
	}
}

func (c *controller) Explain(ctx context.Context, destination netrule.Destination) (settings.Verdict, error) {
	server, err := c.session.ensureCallerProxy()
	if err != nil {
		return settings.Verdict{}, err
	}
	return server.Explain(ctx, destination).Verdict, nil
}

func (c *controller) Grant(fix settings.Fix) (startsAllowlist bool, err error) {
	before := c.session.Policy()
	if err := before.CheckFix(fix); err != nil {
		return false, err
	}
	if err := c.session.Grant(fix); err != nil {
		return false, err
	}
	return policy.BecomesAllowlist(before, c.session.Policy()), nil
}

func (c *controller) GrantPath(grant policy.PathGrant) (previous settings.Verdict, err error) {
	previous, err = c.session.Policy().CheckPathGrant(grant)
	if err != nil || previous.Allowed {
		return previous, err
	}
	if c.session.singleCommand {
		return previous, &textutil.HintError{
			Err:  errors.New("a path applies from the next command, and this sandbox runs only one"),
			Hint: grant.Fix.String(),
		}
	}
	return previous, c.session.Grant(grant.Fix)
}
