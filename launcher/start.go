package launcher

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// startCommand completes spec with the current policy, and starts it on the backend that the policy selects.
func (s *Session) startCommand(c *Cmd, spec *backend.Spec) (backend.Process, error) {
	bypass, err := s.resolvePolicy(c, spec)
	if err != nil {
		return nil, err
	}
	if err := s.applyCallerAttributes(c, spec); err != nil {
		return nil, err
	}
	if err := s.beginStart(); err != nil {
		return nil, err
	}
	defer s.pendingStarts.Done()

	if bypass == nil {
		s.reportFixedSettings(c, spec.Policy)
		process, err := s.startConfined(c, spec)
		isUnavailable := errors.Is(err, ErrUnavailable)
		s.unavailable.Store(isUnavailable)
		strict := spec.Policy.Settings.Value(settings.FailIfUnavailable)
		if !isUnavailable || strict.On || s.config.Required {
			return process, err
		}
		reason := err.Error() + ", and failIfUnavailable is off"
		bypass = &settings.Verdict{Allowed: true, Reason: reason, Source: strict.Source}
		s.recorder.setConfined(c.subscriber, false)
	}
	s.recorder.sendNotice("running without a sandbox: " + bypass.Why())
	s.recorder.recordCommandEvent(c.subscriber, event.New(Unsandboxed, "", *bypass))
	s.recorder.log.Flush()
	s.reportIgnoredLimits(c, spec)
	spec.Files = nil
	return s.startRecorded(c, s.unconfined, spec)
}

// beginStart makes Close wait until the caller has called s.pendingStarts.Done.
func (s *Session) beginStart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	s.pendingStarts.Add(1)
	return nil
}

// resolvePolicy sets spec.Policy from the current settings files.
// It returns the reason for running the command unconfined, or nil.
func (s *Session) resolvePolicy(c *Cmd, spec *backend.Spec) (*settings.Verdict, error) {
	if !s.singleCommand { // otherwise openSession has just done this
		if err := quarantine.Recover(s.reloader.getLoaded(), s.recorder.newQuarantineReporter()); err != nil {
			return nil, err
		}
	}
	current, err := s.reloader.loadForCommand()
	if err != nil {
		return nil, err
	}
	bypass, err := s.resolveBypass(c, &current.Settings)
	if err != nil {
		return nil, err
	}
	if c.Env != nil {
		current, err = current.WithEnviron(c.Env)
		if err != nil {
			return nil, err
		}
	}
	spec.Policy = current
	return bypass, nil
}

// startConfined resolves the command's file policy from the session's root, and starts it in the sandbox.
func (s *Session) startConfined(c *Cmd, spec *backend.Spec) (_ backend.Process, err error) {
	s.protected.startMu.RLock()
	defer s.protected.startMu.RUnlock()
	s.recorder.setConfined(c.subscriber, true)
	command := policy.Command{Args: c.Args, Interactive: c.Interactive, Dir: c.Dir, CallerEnv: c.CallerEnv}
	spec.Files, err = s.resolveFiles(spec.Policy, command)
	if err != nil {
		return nil, err
	}
	if c.Dir != "" {
		spec.Files, err = spec.Files.WithDir(c.Dir)
		if err != nil {
			return nil, err
		}
	}
	for _, warning := range slices.Concat(spec.Files.Warnings, spec.Files.ListPrivateInstalls()) {
		s.recorder.sendNotice(warning)
	}
	if err := s.applyLimits(c, spec); err != nil {
		return nil, err
	}
	if err := fsguard.UnshareHardLinks(c.ctx, spec.Policy.Host, spec.Files, findProgressTerminal(spec)); err != nil {
		return nil, err
	}
	spec.OnReleased = s.reloader.addWriter(spec.Policy.WritableFiles(spec.Files))
	process, err := s.startRecorded(c, s.sandbox, spec)
	if err != nil {
		spec.OnReleased()
	}
	return process, err
}
