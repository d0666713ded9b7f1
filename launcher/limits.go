package launcher

import (
	"fmt"
	"runtime"
	"strconv"

	"github.com/docker/go-units"

	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/limits"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// LimitViolation has the resource whose limit a command exceeded, the limit and the peak usage.
type LimitViolation = limits.Violation

// The values of LimitViolation.Resource.
const (
	ResourceMemory    = limits.Memory
	ResourceProcesses = limits.Processes
)

// LimitError reports that a command was killed because it exceeded a resource limit.
// [Cmd.Wait] returns it together with the [*ExitError].
type LimitError struct {
	LimitViolation
	// Source is where the limit was set.
	Source settings.Source
}

func (e *LimitError) Error() string { return e.newEvent().Summary() }

func (e *LimitError) newEvent() Event {
	info, _ := getLimitKey(e.Resource).Info()
	limit := strconv.FormatInt(e.Limit, 10)
	peak := strconv.FormatInt(e.Peak, 10)
	if e.Resource == limits.Memory {
		limit = units.BytesSize(float64(e.Limit))
		peak = units.BytesSize(float64(e.Peak))
	}
	verdict := settings.Verdict{
		Reason: fmt.Sprintf("a peak of %s reached %s of %s", peak, info.Key, limit),
		Source: e.Source,
	}
	switch e.Source.Origin {
	case settings.FromManaged:
		verdict.Alternative = "ask your administrator to raise " + string(info.Key)
	case settings.FromFlag:
		verdict.Alternative = "run with a higher " + info.Flag
	default:
		verdict.Alternative = "raise " + string(info.Key) + " in " + e.Source.Name
	}
	result := event.New(Limit, "", verdict)
	result.Limit = e.LimitViolation
	return result
}

func getLimitKey(resource limits.Resource) settings.Key {
	if resource == limits.Memory {
		return settings.MemoryLimit
	}
	return settings.ProcessLimit
}

func getLimits(p *policy.Policy) limits.Limits {
	if p.IsAgentProcess() { // they are for its commands
		return limits.Limits{}
	}
	// policy.Load has validated both.
	memoryBytes, _ := p.Settings.Value(settings.MemoryLimit).ParseLimit()
	processCount, _ := p.Settings.Value(settings.ProcessLimit).ParseLimit()
	return limits.Limits{MemoryBytes: memoryBytes, ProcessCount: processCount}
}

// applyLimits sets spec.Limits from the policy. A confined command for which it is not called has no limits.
func (s *Session) applyLimits(c *Cmd, spec *backend.Spec) error {
	spec.Limits = getLimits(spec.Policy)
	if spec.Limits.IsZero() {
		return nil
	}
	if capabilities := s.sandbox.Capabilities(); capabilities.Confinement && !capabilities.Limits {
		return &textutil.HintError{
			Err:  fmt.Errorf("limits.memory and limits.processes cannot be enforced on %s", runtime.GOOS),
			Hint: "run with --memory none --max-processes none, or remove them from the settings; see sluice policy",
		}
	}
	spec.OnLimitExceeded = func(violation limits.Violation) {
		source := spec.Policy.Settings.Value(getLimitKey(violation.Resource)).Source
		limitError := &LimitError{LimitViolation: violation, Source: source}
		c.limitError.Store(limitError)
		s.recorder.recordCommandEvent(c.subscriber, limitError.newEvent())
		if c.hasFinished() {
			s.recorder.sendNotice("in the background of " + c.subscriber.programs + ": " + limitError.Error())
		}
	}
	return nil
}

// reportIgnoredLimits sends a notice if the policy has limits, for a command that runs without a sandbox.
func (s *Session) reportIgnoredLimits(c *Cmd, spec *backend.Spec) {
	if !getLimits(spec.Policy).IsZero() {
		s.recorder.sendNoticeTo("limits.memory and limits.processes do not apply outside the sandbox", c.subscriber)
	}
}

func (c *Cmd) hasFinished() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state == stateExited
}

// DescribeLimitMechanism says how this host enforces limits.memory and limits.processes.
func DescribeLimitMechanism() string {
	if runtime.GOOS != "linux" {
		return "not supported on " + runtime.GOOS + "; a command with --memory or --max-processes does not start"
	}
	if parent := limits.FindCgroupParent(); parent != "" {
		return fmt.Sprintf(
			"memory is limited by a cgroup v2 in %s, and processes are counted every %s", parent, limits.SampleInterval,
		)
	}
	return fmt.Sprintf(
		"memory and processes are sampled every %s, because no cgroup v2 is delegated", limits.SampleInterval,
	)
}
