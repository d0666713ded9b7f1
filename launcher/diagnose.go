package launcher

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

const (
	// listenerPollInterval is the period for listing the sandbox's listening ports. A shorter run is never polled.
	listenerPollInterval = time.Second
	// signalStatusOffset is what a shell adds to a signal's number to form an exit status.
	signalStatusOffset = 128
)

func (c *Cmd) recordFileDenial(denial pathrule.Denial) {
	c.session.recorder.recordCommandEvent(c.subscriber, event.FromFileDenial(denial))
}

// reportDeniedArguments reports the likely cause of a failure. Without tracing, denied file accesses are not observed.
func (c *Cmd) reportDeniedArguments() {
	if c.spec.Files == nil {
		return
	}
	for _, denial := range c.spec.Files.ListDeniedArguments() {
		c.recordFileDenial(denial)
	}
}

// reportFindings reports the other likely causes of a failure. It must follow c.streams.Wait.
func (c *Cmd) reportFindings(status syscall.WaitStatus) {
	if c.spec.Files == nil {
		return
	}
	failure := policy.Failure{Status: status.ExitStatus(), Output: c.streams.GetOutputTail()}
	for _, finding := range c.spec.Policy.Diagnose(c.spec.Files, failure) {
		hasSamePath := func(denial Event) bool { return denial.Path == finding.Path && denial.Access == finding.Access }
		switch {
		case finding.Path == "":
			c.session.recorder.recordCommandEvent(c.subscriber, event.New(Diagnosis, "", finding.Verdict))
		case !slices.ContainsFunc(c.Denials(), hasSamePath):
			c.recordFileDenial(finding)
		}
	}
	c.session.recorder.log.Flush()
}

// listenerPoller remembers the unpublished ports on which the sandbox listened when it was last polled.
type listenerPoller struct {
	lister backend.PortLister

	mu        sync.Mutex
	timer     *time.Timer
	isStopped bool
	ports     []uint16
}

// startListenerPoller returns nil if process does not have a private loopback interface.
func startListenerPoller(process backend.Process) *listenerPoller {
	lister, hasPrivateLoopback := process.(backend.PortLister)
	if !hasPrivateLoopback {
		return nil
	}
	poller := &listenerPoller{lister: lister}
	poller.mu.Lock()
	defer poller.mu.Unlock()
	poller.timer = time.AfterFunc(listenerPollInterval, poller.poll)
	return poller
}

func (p *listenerPoller) poll() {
	ports := p.lister.ListUnpublishedPorts()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isStopped {
		p.ports = ports
		p.timer.Reset(listenerPollInterval)
	}
}

// stop returns the result of the last poll.
func (p *listenerPoller) stop() []uint16 {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isStopped = true
	p.timer.Stop()
	return p.ports
}

// isInterruptStatus reports whether a shell or a server exited because of SIGINT or SIGTERM.
func isInterruptStatus(status syscall.WaitStatus) bool {
	signal := syscall.Signal(status.ExitStatus() - signalStatusOffset)
	return signal == syscall.SIGINT || signal == syscall.SIGTERM
}

// reportUnpublishedPorts reports ports, on which the sandbox listened before the command was interrupted.
func (c *Cmd) reportUnpublishedPorts(ports []uint16) {
	if len(ports) > 0 && !c.ownsSession { // a port that is still open may belong to another command
		remaining := c.listeners.lister.ListUnpublishedPorts()
		ports = slices.DeleteFunc(ports, func(port uint16) bool { return slices.Contains(remaining, port) })
	}
	for _, port := range ports {
		verdict := settings.Verdict{
			Reason: fmt.Sprintf("the command listened on port %d, which is not published to the host", port),
			Source: settings.Source{Origin: settings.FromDefault},
			Fix:    settings.Fix{{Key: settings.PublishPorts, Value: strconv.Itoa(int(port))}},
		}
		c.session.recorder.recordCommandEvent(c.subscriber, event.New(Diagnosis, "", verdict))
	}
}

// isCrash reports whether a process aborted itself, as a browser does if it cannot create its sandbox.
func isCrash(status syscall.WaitStatus) bool {
	return status.Signaled() && (status.Signal() == syscall.SIGABRT || status.Signal() == syscall.SIGTRAP)
}
