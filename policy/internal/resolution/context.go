// Package resolution holds the state that the steps of resolving a policy for one command share.
package resolution

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/internal/taint"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// DefaultGeneratedDir is under /dev, which belongs to the sandbox even if all of / is granted.
const DefaultGeneratedDir = "/dev/sluice"

// expectedStatCount is the initial capacity of the stat cache.
const expectedStatCount = 400

// Context is the input and the accumulated output of a resolution.
// After [Context.Finish] it is read-only and safe for concurrent use.
type Context struct {
	Host *hostenv.Host
	// Dir is the working directory of the policy.
	Dir         string
	ProjectRoot string
	// StateDir is the project's private state directory, free of symlinks.
	StateDir string
	// GeneratedDir contains the files that sluice generates for the command, such as its CA bundle.
	GeneratedDir string
	// Calls are the simple commands in the command line.
	Calls [][]string
	// Interactive is set for a shell in which the user can run any program.
	Interactive bool

	Paths       *pathrule.Builder
	Taint       *taint.Checker
	Env         Env
	Credentials credential.Set
	Notes       []string
	// Warnings are the Notes that are also reported when the command starts.
	Warnings []string

	// AdjustDecision, if set, applies policy other than the path rules to each result of [Context.Decide].
	AdjustDecision func(decision pathrule.Decision, requiredLevel pathrule.Level) pathrule.Decision

	statCache pathutil.StatCache // nil after Finish
}

// NewContext returns a Context without rules, which caches file metadata until [Context.Finish].
func NewContext(host *hostenv.Host, projectRoot string) *Context {
	paths := pathrule.NewBuilder()
	statCache := make(pathutil.StatCache, expectedStatCount)
	return &Context{
		Host:         host,
		Dir:          host.Dir,
		ProjectRoot:  projectRoot,
		StateDir:     statCache.Resolve(host.ProjectState(projectRoot)).Path,
		GeneratedDir: DefaultGeneratedDir,
		Paths:        paths,
		Taint:        taint.NewChecker(host, &paths.RuleSet, projectRoot).WithCache(statCache),
		Env:          newEnv(),
		statCache:    statCache,
	}
}

// Finish discards the caches and returns the immutable path rules.
func (c *Context) Finish() *pathrule.RuleSet {
	c.statCache = nil
	c.Taint.DisableCache()
	return c.Paths.Build()
}

// Clone returns a copy of a finished Context, to which generated files and variables can be added.
// Neither affects taint, so the copy shares c.Taint.
func (c *Context) Clone() *Context {
	clone := *c
	clone.Paths = c.Paths.Clone()
	clone.Env.Overrides = maps.Clone(c.Env.Overrides)
	return &clone
}

// Lstat returns the metadata of path on the host.
func (c *Context) Lstat(path string) pathutil.Entry { return c.statCache.Lstat(path) }

// Resolve resolves the symlinks in path on the host.
func (c *Context) Resolve(path string) pathutil.ResolvedPath { return c.statCache.Resolve(path) }

// Exists reports whether path exists on the host, possibly as a dangling symlink.
func (c *Context) Exists(path string) bool { return c.statCache.Exists(path) }

// CallsProgram reports whether the command line calls the program name.
func (c *Context) CallsProgram(name string) bool {
	return slices.ContainsFunc(c.Calls, func(call []string) bool { return shellparse.ProgramName(call) == name })
}

// Decide evaluates an access to path, which may be relative to c.Dir and may contain symlinks.
func (c *Context) Decide(path string, requiredLevel pathrule.Level) pathrule.Decision {
	decision := c.Paths.Decide(c.Host.Abs(path, c.Dir), requiredLevel)
	if c.AdjustDecision != nil {
		decision = c.AdjustDecision(decision, requiredLevel)
	}
	return decision
}

// AddNote records a message for the policy report.
func (c *Context) AddNote(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// AddWarning records a note that is also reported when the command starts. It ignores duplicates.
func (c *Context) AddWarning(format string, args ...any) {
	warning := textutil.Printable(fmt.Sprintf(format, args...))
	if !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
		c.Notes = append(c.Notes, warning)
	}
}
