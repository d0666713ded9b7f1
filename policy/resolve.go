package policy

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/internal/discovery"
	"github.com/sluice/sluice/policy/internal/git"
	"github.com/sluice/sluice/policy/internal/pathentry"
	"github.com/sluice/sluice/policy/internal/pathhint"
	"github.com/sluice/sluice/policy/internal/quarantine"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Resolve resolves the policy for command against the current state of the file system.
// It starts no process and creates no file unless command.Finder has a cache.
func (p *Policy) Resolve(command Command) (*Resolved, error) {
	r := p.newResolved(command)
	requests, err := pathentry.Resolve(r.ctx, pathentry.Config{
		Settings:       &p.Settings,
		Constraints:    p.constraints,
		EnclosingRoots: p.Project.enclosing,
		CommandDir:     command.Dir,
		Finder:         command.Finder,
	})
	if err != nil {
		return nil, err
	}
	r.patterns = requests.Patterns
	// The order matters: each step inspects the rules that the earlier ones have added.
	discovery.AddSystem(r.ctx, &p.Settings)
	writableTargets := requests.ListWritable()
	if p.Settings.IsEnabled(settings.AddWorkingDirectory) {
		if err := grantWorkingDir(r.ctx, writableTargets); err != nil {
			return nil, err
		}
	}
	for _, target := range writableTargets {
		r.protector.AddExemption(target)
	}
	requests.ApplyRules()
	requests.ApplyExcludedReadOnly()
	if err := p.addDiscoveredRules(r); err != nil {
		return nil, err
	}
	if err := p.addAgentRules(r); err != nil {
		return nil, err
	}
	requests.ApplyExcludedReadOnly()
	p.protectOwnFiles(r)
	requests.ApplyRestrictions()
	if !p.Host.HasMounts() {
		// A grant of the home directory must not include other projects' caches, or the next command's profile.
		r.ctx.Paths.AddGrant(&pathrule.Rule{
			Path:   pathutil.Resolve(p.Host.ProjectsDir()).Path,
			Level:  pathrule.Denied,
			Source: settings.Source{Origin: settings.FromProtection, Name: "other projects' caches"},
			Mode:   fs.ModeDir,
		})
		r.ctx.Paths.FoldCase()
	}
	r.git.MountQuarantinedFiles()
	if err := p.applyMasks(r); err != nil {
		return nil, err
	}
	r.finishResolution()
	if _, _, restriction := r.Paths.Lookup(r.Dir); restriction != nil && restriction.Level == pathrule.Denied {
		return nil, fmt.Errorf("the working directory lies in %s, which is denied (%s)",
			restriction.Path, restriction.Source)
	}
	return r, nil
}

// ResolveUnconfined returns the policy of a command that runs without a sandbox, in which every path is writable.
func (p *Policy) ResolveUnconfined() *Resolved {
	r := p.newResolved(Command{})
	r.ctx.Paths.SetGrant(&pathrule.Rule{
		Path:   pathutil.Separator,
		Level:  pathrule.ReadWrite,
		Source: p.Settings.Value(settings.Enabled).Source,
		Mode:   fs.ModeDir,
	})
	r.finishResolution()
	return r
}

// newResolved returns a Resolved without rules. Its exported fields are unset until [Resolved.finish].
func (p *Policy) newResolved(command Command) *Resolved {
	ctx := resolution.NewContext(p.Host, p.Project.Root)
	ctx.Calls = command.Calls()
	ctx.Interactive = command.Interactive
	ctx.Env.Caller = command.CallerEnv
	protector := quarantine.NewProtector(ctx)
	r := &Resolved{
		ctx:         ctx,
		constraints: p.constraints,
		protector:   protector,
		git:         git.New(ctx, protector),
		tools:       discovery.NewTools(ctx),
		hintFilter:  pathhint.NewFilter(p.Host, &ctx.Paths.RuleSet),
	}
	ctx.AdjustDecision = r.adjustDecision
	return r
}

// grantWorkingDir makes the working directory writable. One that contains the home directory is an error,
// unless it is among writableTargets, the user's own read/write entries.
func grantWorkingDir(ctx *resolution.Context, writableTargets []pathutil.ResolvedPath) error {
	if ctx.Host.ContainsHome(ctx.Dir) {
		if slices.ContainsFunc(writableTargets, func(target pathutil.ResolvedPath) bool { return target.Path == ctx.Dir }) {
			return nil
		}
		return &textutil.HintError{
			Err:  fmt.Errorf("the working directory %s holds the whole home directory", ctx.Dir),
			Hint: "change to a project's directory, or to a new empty one",
		}
	}
	if pathutil.Within(ctx.Dir, "/proc") || pathutil.Within(ctx.Dir, "/sys") || ctx.Dir == "/dev" {
		return nil
	}
	if grant := ctx.Paths.GetGrant(ctx.Dir); grant != nil {
		ctx.AddNote("the working directory %s stays as the system has it (%s %s)", ctx.Dir, grant.Level, grant.Backing)
		return nil
	}
	ctx.Paths.AddGrant(&pathrule.Rule{
		Path:   ctx.Dir,
		Level:  pathrule.ReadWrite,
		Source: settings.Source{Origin: settings.FromWorkingDir},
		Mode:   fs.ModeDir,
	})
	return nil
}

// addDiscoveredRules adds the default grants, protections and credentials for Git and the developer tools.
func (p *Policy) addDiscoveredRules(r *Resolved) error {
	discovery.AddAccount(r.ctx)
	if err := r.git.Load(); err != nil {
		return err
	}
	r.git.AddCredentials(p.Settings.Value(settings.AuthGit))
	r.git.GrantUserConfig()
	p.bindSecretVariables(r.ctx)
	addGitHubToken(r.ctx, p.Settings.Value(settings.AuthGH))
	if !p.Settings.IsEnabled(settings.AuthGit) {
		r.ctx.Credentials.DisabledScopes = append(r.ctx.Credentials.DisabledScopes, r.git.RemoteScopes()...)
	}
	if p.Settings.IsEnabled(settings.AddWorkingDirectory) {
		r.git.GrantRepository()
	}
	if p.Settings.IsEnabled(settings.AllowDevTools) {
		r.tools.AddGrants(p.Settings.Value(settings.DevToolCaches).Text == settings.SharedCaches)
	}
	r.tools.RedactGrantedConfigs(r.git.MaskUserConfig)
	if p.Settings.IsEnabled(settings.SSHAgent) {
		discovery.AddSSHAgent(r.ctx)
	}
	r.git.ExcludeDeniedPaths()
	return r.git.ProtectExecutedFiles()
}

// protectOwnFiles restricts sluice's settings and state, and the other files on which the policy depends.
func (p *Policy) protectOwnFiles(r *Resolved) {
	ctx := r.ctx
	source := settings.Source{Name: "sluice's own settings and state"}
	denial := pathrule.Rule{Level: pathrule.Denied, Source: source}
	readOnly := pathrule.Rule{Level: pathrule.ReadOnly, Source: source, Missing: pathrule.NoPlaceholder}

	ctx.Protect(filepath.Dir(p.Host.SettingsFile()), denial)
	ctx.Protect(p.Host.StateDir(), denial)
	if managedDir := p.Host.ManagedDir; ctx.Paths.Level(managedDir) == pathrule.ReadWrite {
		managedSource := settings.Source{Origin: settings.FromManaged, Name: managedDir}
		ctx.Paths.AddRestriction(&pathrule.Rule{Path: managedDir, Level: pathrule.ReadOnly, Source: managedSource}, nil)
	}
	paths := append(slices.Clone(p.options.Protect), agent.GetLinkDir(p.Host))
	for _, file := range p.listCAFiles() {
		paths = append(paths, file.Text)
	}
	if upstream := p.Network.UpstreamProxy(); upstream != nil && filepath.IsAbs(upstream.PAC) {
		paths = append(paths, upstream.PAC)
	}
	for _, path := range paths {
		ctx.Protect(p.Host.Abs(path, ctx.Dir), readOnly)
	}
	for _, file := range p.files {
		switch {
		case file.source == p.Source(ProjectScope):
			r.protector.ProtectProjectFile(file.source.Name, r.git.WorkTree(), source.Name)
		case file.data != nil:
			ctx.Protect(file.source.Name, readOnly)
		}
	}
}

// ResolveWithoutGrants returns a policy that denies every path, for finding trusted executables outside a run.
func (p *Policy) ResolveWithoutGrants() *Resolved {
	r := p.newResolved(Command{})
	r.finishResolution()
	return r
}
