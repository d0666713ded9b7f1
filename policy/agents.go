package policy

import (
	"context"
	"strings"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/internal/agentrules"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/settings"
)

// CallerEnv is the environment of a sandboxed program that starts a command in another sandbox.
type CallerEnv = resolution.CallerEnv

// IsAgentProcess reports whether the policy is that of an agent itself, as opposed to its commands.
func (p *Policy) IsAgentProcess() bool {
	return p.Agent != nil && p.options.Agent.Part == agent.Process
}

// loadAgent reads the profile that the options name, and adds its settings to the user's.
func (p *Policy) loadAgent() (err error) {
	if p.options.Agent.Name == "" {
		return nil
	}
	p.Agent, err = agent.Load(p.Host, p.options.Agent.Name)
	if p.IsAgentProcess() {
		p.AgentWarnings = agentrules.AddSettings(&p.Settings, p.Agent, p.Host)
		p.Notes = append(p.Notes, p.AgentWarnings...)
	}
	return err
}

func (p *Policy) addAgentRules(r *Resolved) error {
	if p.Agent == nil {
		return nil
	}
	builder := agentrules.Builder{
		Context:     r.ctx,
		Profile:     p.Agent,
		Launch:      p.options.Agent,
		Protector:   r.protector,
		Tools:       r.tools,
		Constraints: p.constraints,
	}
	return builder.AddRules()
}

// splitKeyPrefix returns the part of an agent's key that is not secret and that the agent must see, and the rest.
func (p *Policy) splitKeyPrefix(source settings.Source, key string) (prefix, secret string) {
	if source.Origin != settings.FromAgent {
		return "", key
	}
	for _, prefix := range p.Agent.KeyPrefixes {
		if secret, hasPrefix := strings.CutPrefix(key, prefix); hasPrefix && secret != "" {
			return prefix, secret
		}
	}
	return "", key
}

// CaptureShellStartup returns [agent.Launch.StartupFile] and its script for the user's shell.
func (p *Policy) CaptureShellStartup(ctx context.Context) (file, script string, _ error) {
	return agentrules.CaptureStartup(ctx, p.newTaintChecker(), p.Host.Getenv("SHELL"))
}
