package discovery

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/commandenv"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// CachesDir is the subdirectory of a project's state directory that holds its caches, each in a directory
// that is named by its escaped path.
const CachesDir = "caches"

// maxStoreNameLength keeps an escaped path under the file system's limit of 255 bytes for a name.
const maxStoreNameLength = 200

// Tools adds the grants for developer tools to one command's policy.
type Tools struct {
	ctx *resolution.Context
	// sharesCaches is set if writes to a cache reach the host.
	sharesCaches bool
	// documents has an entry for each configuration file that was loaded, since tools share files such as ~/.npmrc.
	// The entry is nil if the file is missing or was omitted.
	documents   map[string]*redact.Document
	usedOutputs []usedOutput
	// trustedTokenVariables are the token variables in the files that no sandboxed command could have written.
	trustedTokenVariables []redact.TokenVariable
	// cleanConfigMarkers are the markers to set for the configuration files in which no secret was found.
	cleanConfigMarkers []hostenv.Marker
	expiringCaches     []ExpiringCache
}

// NewTools returns a Tools that has added no grant.
func NewTools(ctx *resolution.Context) *Tools {
	return &Tools{ctx: ctx, documents: map[string]*redact.Document{}}
}

// AddGrants grants the installed programs, and the caches and configuration files of the tools that the command
// may run. With sharesCaches, writes to a cache reach the host.
func (t *Tools) AddGrants(sharesCaches bool) {
	t.sharesCaches = sharesCaches
	cacheSource := settings.Source{Origin: settings.FromTool, Name: "caches"}
	if t.ctx.Host.HasMounts() {
		t.grantPrivateDir(t.ctx.Host.ExpandTemplate("$CACHE"), cacheSource)
	} else {
		t.ctx.Env.Set("XDG_CACHE_HOME", t.grantStateDir("XDG_CACHE_HOME", cacheSource))
	}
	// Headless Chromium, which tests in any language start, exits if it cannot create its profile directory.
	t.ctx.Env.SetDefault("CHROME_CONFIG_HOME", commandenv.GetTmpDir(t.ctx))
	selectsAll := t.mayRunAnyTool()
	for index := range tools {
		if definition := &tools[index]; selectsAll || t.isSelected(definition) {
			t.addTool(definition)
		}
	}
	t.bindIndexVariables()
	t.grantInstalls()
	t.bindProjectTokenVariables()
	t.grantConfigs(miseConfigs, settings.Source{Origin: settings.FromTool, Name: "mise"})
}

func (definition *tool) source() settings.Source {
	return settings.Source{Origin: settings.FromTool, Name: definition.name}
}

func (t *Tools) mayRunAnyTool() bool {
	return t.ctx.Interactive || slices.ContainsFunc(t.ctx.Calls, func(call []string) bool {
		return slices.Contains(taskRunners, shellparse.ProgramName(call)) || strings.HasSuffix(call[0], ".sh")
	})
}

// isSelected reports whether the command calls the tool, or a directory from the working directory up to
// the project's root has one of its marker files.
func (t *Tools) isSelected(definition *tool) bool {
	if slices.ContainsFunc(definition.programs, t.ctx.CallsProgram) {
		return true
	}
	for directory := range pathutil.Ancestors(t.ctx.Dir) {
		for _, name := range definition.markerFiles {
			if t.ctx.Exists(directory + pathutil.Separator + name) {
				return true
			}
		}
		if directory == t.ctx.ProjectRoot {
			break
		}
	}
	return false
}

func (t *Tools) addTool(definition *tool) {
	for _, homeDir := range definition.homeDirs {
		if path := homeDir.expand(t.ctx.Host, nil); path != "" {
			t.grantPrivateDir(path, definition.source())
		}
	}
	isRedirected := !t.ctx.Host.HasMounts() && (!t.sharesCaches || len(definition.homeDirs) > 0)
	if isRedirected {
		t.redirectTool(definition)
	}
	configs := t.grantConfigs(definition.configs, definition.source())
	for index, cache := range definition.caches {
		if path := cache.expand(t.ctx.Host, configs); path != "" && !isRedirected {
			t.grantCache(path, definition)
			if index == 0 {
				t.addExpiringCache(path, definition)
			}
		}
	}
	if definition.configure != nil && !isRedirected {
		definition.configure(t, definition, configs)
	}
	t.addOutputs(definition, configs)
	for _, defaultValue := range definition.defaultEnv {
		t.ctx.Env.SetDefault(defaultValue.name, defaultValue.value)
	}
}

// formatStorePath returns the directory in which the project keeps its own content for the cache at path.
func (t *Tools) formatStorePath(path string) string {
	name := strings.NewReplacer("%", "%25", pathutil.Separator, "%2F").Replace(path)
	if len(name) > maxStoreNameLength {
		name = textutil.Digest([]byte(path))
	}
	return filepath.Join(t.ctx.StateDir, CachesDir, name, "private")
}

// grantPrivateDir mounts a directory of the project's at path.
func (t *Tools) grantPrivateDir(path string, source settings.Source) {
	target, isSafe := t.ctx.Taint.ResolveDiscovered(path)
	if !isSafe || isNonDirectory(target) || !t.ctx.Host.HasMounts() {
		return
	}
	t.ctx.Paths.AddDefaultGrant(target, pathrule.Rule{
		Level:   pathrule.ReadWrite,
		Source:  source,
		Backing: pathrule.BackingPrivate,
		Store:   t.formatStorePath(target.Path),
	})
}

// grantCache makes the cache at path writable: on the host if caches are shared, else as an overlay or,
// if the host has no such cache, as a private directory.
func (t *Tools) grantCache(path string, definition *tool) {
	target, isSafe := t.ctx.Taint.ResolveDiscovered(path)
	if !isSafe || isNonDirectory(target) {
		return
	}
	source := definition.source()
	_, enclosingGrant, _ := t.ctx.Paths.Lookup(target.Path)
	switch {
	// A task runner selects every tool, which must not create every tool's cache on the host.
	case t.sharesCaches && (target.Exists || t.isSelected(definition)):
		t.ctx.Paths.AddDefaultGrant(target, pathrule.Rule{
			Level:  pathrule.ReadWrite,
			Source: source,
			Create: !target.Exists,
		})
	case target.Exists && t.ctx.Host.HasMounts():
		t.ctx.Paths.AddDefaultGrant(target, pathrule.Rule{
			Level:   pathrule.ReadWrite,
			Source:  source,
			Backing: pathrule.BackingOverlay,
			Store:   t.formatStorePath(target.Path),
		})
	case enclosingGrant == nil || enclosingGrant.Backing != pathrule.BackingPrivate:
		t.grantPrivateDir(path, source)
	}
}

// GrantPrivateCache makes the cache at path writable without changing the host's files, even inside a writable grant.
func (t *Tools) GrantPrivateCache(path string, source settings.Source) {
	target, isSafe := t.ctx.Taint.ResolveDiscovered(path)
	if !isSafe || isNonDirectory(target) {
		return
	}
	backing := pathrule.BackingPrivate
	if target.Exists {
		backing = pathrule.BackingOverlay
	}
	t.ctx.Paths.AddLinks(target.Links)
	t.ctx.Paths.AddGrant(&pathrule.Rule{
		Path:    target.Path,
		Level:   pathrule.ReadWrite,
		Source:  source,
		Backing: backing,
		Store:   t.formatStorePath(target.Path),
		Mode:    fs.ModeDir,
	})
}

func isNonDirectory(resolved pathutil.ResolvedPath) bool {
	return resolved.Exists && !resolved.Mode.IsDir()
}

// WithContext returns a copy of t that uses ctx.
func (t *Tools) WithContext(ctx *resolution.Context) *Tools {
	derived := *t
	derived.ctx = ctx
	return &derived
}
