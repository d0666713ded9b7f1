package policy

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/commandenv"
	"github.com/sluice/sluice/policy/internal/discovery"
	"github.com/sluice/sluice/policy/internal/git"
	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/internal/pathentry"
	"github.com/sluice/sluice/policy/internal/pathhint"
	"github.com/sluice/sluice/policy/internal/quarantine"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// CachesDir is the subdirectory of [Resolved.State] that contains the project's private caches.
const CachesDir = discovery.CachesDir

// Env is the environment of a command.
type Env = commandenv.Env

// Resolved is a policy resolved for one command: its path rules, environment, credentials and Git state.
// It is immutable and safe for concurrent use. The With methods return modified copies.
type Resolved struct {
	// Dir is the directory in which the command starts.
	Dir string
	// StateDir is the project's private state directory, free of symlinks.
	StateDir string
	// GeneratedDir contains the files that sluice generates for the command, such as its CA bundle.
	GeneratedDir string
	// Paths are the rules to enforce. [Resolved.Decide] also takes the quarantine into account.
	Paths *pathrule.RuleSet
	// Credentials are the credentials that the command can use.
	Credentials []*credential.Credential
	Notes       []string
	// Warnings are the Notes that are also reported when the command starts.
	Warnings []string

	ctx         *resolution.Context
	constraints *managed.Constraints
	protector   *quarantine.Protector
	git         *git.State
	tools       *discovery.Tools
	hintFilter  *pathhint.Filter
	patterns    *pathentry.Patterns
}

// finishResolution freezes r.ctx and sets the exported fields from it.
func (r *Resolved) finishResolution() {
	r.Paths = r.ctx.Finish()
	r.Dir = r.ctx.Dir
	r.StateDir = r.ctx.StateDir
	r.GeneratedDir = r.ctx.GeneratedDir
	r.Credentials = r.ctx.Credentials.List
	r.Notes = r.ctx.Notes
	r.Warnings = r.ctx.Warnings
}

// withContext returns a copy of r that uses ctx.
func (r *Resolved) withContext(ctx *resolution.Context) *Resolved {
	derived := *r
	derived.ctx = ctx
	derived.git = r.git.WithContext(ctx)
	derived.tools = r.tools.WithContext(ctx)
	return &derived
}

// WithDir returns the policy for a command that starts in directory, which must be readable already.
func (r *Resolved) WithDir(directory string) (*Resolved, error) {
	decision := r.Decide(directory, pathrule.ReadOnly)
	if !decision.Allowed {
		return nil, &textutil.HintError{
			Err: fmt.Errorf("the working directory %s is outside what the session at %s is granted: %s",
				decision.Path, r.Dir, decision.Why()),
			Hint: decision.Hint(""),
		}
	}
	ctx := *r.ctx
	ctx.Dir = decision.Path
	derived := r.withContext(&ctx)
	derived.Dir = decision.Path
	return derived, nil
}

// WithOverlayResolver returns a policy whose decisions examine a path in an overlay grant at resolve(path).
func (r *Resolved) WithOverlayResolver(resolve func(path string) string) *Resolved {
	derived := *r
	derived.Paths = r.Paths.WithOverlayResolver(resolve)
	return &derived
}

// WithKnownDirectories is described at [pathrule.RuleSet.WithKnownDirectories].
func (r *Resolved) WithKnownDirectories(knownDirs map[string]bool) *Resolved {
	derived := *r
	derived.Paths = r.Paths.WithKnownDirectories(knownDirs)
	return &derived
}

// BuildEnv returns the environment for resolved: the host's variables without credentials,
// other than those that passEnv names.
func (p *Policy) BuildEnv(resolved *Resolved) *Env {
	return commandenv.Build(resolved.ctx, &p.Settings)
}

// ListMarkers returns the state markers to store for later runs: the writable grants,
// and the configuration files that contain no secret.
func (r *Resolved) ListMarkers() []hostenv.Marker {
	markers := slices.Clone(r.git.ListPointerMarkers())
	commonDir := r.git.CommonDir()
	for path, grant := range r.Paths.Grants() {
		if grant.Level != pathrule.ReadWrite || grant.Backing != pathrule.BackingHost || grant.Mode&fs.ModeDevice != 0 {
			continue
		}
		markers = append(markers, r.ctx.Host.WritableMarker(path))
		hasGitProtections := commonDir != "" && (path == r.ctx.ProjectRoot || path == commonDir)
		if !hasGitProtections {
			markers = append(markers, r.ctx.Host.UnguardedMarker(path))
		}
	}
	return append(markers, r.tools.CleanConfigMarkers()...)
}

// ListPrivateInstalls returns a warning for each install command whose output stays private to the project.
func (r *Resolved) ListPrivateInstalls() []string { return r.tools.ListPrivateInstalls() }

// canModifySettings reports whether the command could change the settings file source.
func (r *Resolved) canModifySettings(source settings.Source) bool {
	path := pathutil.Resolve(source.Name).Path
	level, grant, _ := r.Paths.Lookup(path)
	if grant == nil || grant.Backing != pathrule.BackingHost {
		return false
	}
	// When the host replaces a file by rename, its read-only mount is lost.
	// A project's file is still protected by its trust record.
	return level == pathrule.ReadWrite || r.protector.IsMountedUntilGit(path) ||
		(source.Origin == settings.FromFile && grant.Level == pathrule.ReadWrite)
}

// ExpiringCache is a cache whose tool updates the time of each entry that it uses.
type ExpiringCache = discovery.ExpiringCache

// ListExpiringCaches returns the expiring caches of the tools that the command may run.
func (r *Resolved) ListExpiringCaches() []ExpiringCache { return r.tools.ListExpiringCaches() }
