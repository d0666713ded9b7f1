package launcher

import (
	"errors"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

func newBypassVerdict(reason string, entry settings.Entry) *settings.Verdict {
	return &settings.Verdict{Allowed: true, Reason: reason, Source: entry.Source}
}

// findConfiguredBypass returns the reason why commands of role run unconfined without a prompt, or nil.
func (s *Session) findConfiguredBypass(role Role, values *settings.Settings) *settings.Verdict {
	switch {
	case !values.IsEnabled(settings.Enabled) && !s.forcedOn.Load():
		return newBypassVerdict("sandboxing is off", values.Value(settings.Enabled))
	case role != "" && !values.IsEnabled(settings.Key(role)):
		return newBypassVerdict(string(role)+" is off", values.Value(settings.Key(role)))
	case s.bypassed.Load() && values.IsEnabled(settings.AllowBypass):
		return newBypassVerdict("it was turned off for the rest of this session", values.Value(settings.AllowBypass))
	}
	return nil
}

// resolveBypass returns the reason why c runs unconfined, or nil. It may prompt the user.
func (s *Session) resolveBypass(c *Cmd, values *settings.Settings) (*settings.Verdict, error) {
	configured := s.findConfiguredBypass(c.Role, values)
	if configured != nil || !c.Bypass {
		return configured, nil
	}
	allowBypass := values.Value(settings.AllowBypass)
	if !allowBypass.On {
		return nil, errors.New("allowBypass is off " + allowBypass.Source.Label())
	}
	if s.config.ApproveBypass == nil {
		return nil, ErrNotApproved
	}
	answer := s.config.ApproveBypass(c.ctx, c.Args)
	if answer == No {
		return nil, ErrNotApproved
	}
	if answer > Once {
		s.bypassed.Store(true)
	}
	return newBypassVerdict("a bypass was approved", allowBypass), nil
}

// Sandboxed reports whether the session's next command would be confined.
func (s *Session) Sandboxed() bool {
	s.reloader.refreshSettings(0)
	return s.isSandboxed(s.reloader.getLoaded())
}

func (s *Session) isSandboxed(p *policy.Policy) bool {
	if s.unavailable.Load() && !p.Settings.IsEnabled(settings.FailIfUnavailable) && !s.config.Required {
		return false
	}
	return s.findConfiguredBypass("", &p.Settings) == nil
}

// Enable confines the session's later commands. It undoes a bypass for the session, and overrides "enabled": false.
func (s *Session) Enable() {
	s.forcedOn.Store(true)
	s.bypassed.Store(false)
}
