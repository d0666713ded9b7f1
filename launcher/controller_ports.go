package launcher

import (
	"errors"
	"fmt"
	"net"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

func (c *controller) Publish(mapping netrule.PortMapping) error {
	if !c.session.Capabilities().PrivateLoopback && mapping.HostPort != mapping.SandboxPort {
		return backend.ErrSharedLoopback
	}
	c.publishMu.Lock()
	defer c.publishMu.Unlock()
	change := settings.Change{Key: settings.PublishPorts, Value: mapping.String()}
	if _, err := c.Grant(settings.Fix{change}); err != nil {
		return err
	}
	publishErr := c.session.sandbox.SyncPublishedPorts()[mapping]
	if publishErr == nil {
		return nil
	}
	// Otherwise the sandbox would take the port when it becomes free.
	change.RemoveFrom = &settings.Source{Origin: settings.FromFlag}
	if err := c.session.Grant(settings.Fix{change}); err != nil {
		return err
	}
	c.session.sandbox.SyncPublishedPorts() // restores a mapping that the failed one replaced
	if _, isListenError := errors.AsType[*net.OpError](publishErr); !isListenError {
		return publishErr
	}
	return &textutil.HintError{
		Err:  publishErr,
		Hint: fmt.Sprintf("choose another port of the host: sluice publish HOST_PORT:%d", mapping.SandboxPort),
	}
}

func (c *controller) Unpublish(mapping netrule.PortMapping) error {
	c.publishMu.Lock()
	defer c.publishMu.Unlock()
	var removals settings.Fix
	for _, entry := range c.session.Policy().Settings.List(settings.PublishPorts) {
		if published, _ := netrule.ParsePortMapping(entry.Text); published.HostPort == mapping.HostPort {
			removals = append(removals, settings.NewRemoval(entry))
		}
	}
	if len(removals) == 0 {
		return fmt.Errorf("the sandbox publishes nothing on port %d of the host", mapping.HostPort)
	}
	_, err := c.Grant(removals)
	c.session.sandbox.SyncPublishedPorts() // the failures of other mappings are reported to commands
	return err
}

// syncPublishedPorts applies the current settings before a command starts, and returns the failures of which no
// command has been notified.
func (c *controller) syncPublishedPorts() (newFailures []error) {
	c.publishMu.Lock()
	defer c.publishMu.Unlock()
	failures := c.session.sandbox.SyncPublishedPorts()
	for mapping, err := range failures {
		if c.reportedPorts[mapping] == nil {
			newFailures = append(newFailures, err)
		}
	}
	c.reportedPorts = failures
	return newFailures
}
