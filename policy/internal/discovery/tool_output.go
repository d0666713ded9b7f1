package discovery

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// outputKind selects how writes to a tool's output directory are handled.
type outputKind int

const (
	// outputPrograms is read-only. Programs outside run its content, so a write must not reach
	// the host, and a private copy would leave them running an outdated version.
	outputPrograms outputKind = iota
	// outputArtifacts is like outputPrograms, except that shared caches make it writable.
	outputArtifacts
	// outputInCache lies in a cache that must stay writable for downloads. An install there gets a notice.
	outputInCache
	// outputTrust records which files the user allows the tool to run. It is read-only, and no grant is suggested.
	outputTrust
)

// toolOutput is a directory into which a tool builds or installs. Unlike
// a cache's content, the result is meant to be used outside the sandbox.
type toolOutput struct {
	kind     outputKind
	location location
	// writers are the commands that write there.
	writers []commandPattern
	// successMarker, if set, is a path in the project. If it exists, the writers did not need the directory.
	successMarker string
	// usageMarker, if set, is a path in the project. Unless it exists, the project does not use the directory.
	usageMarker string
}

// usedOutput is an output directory that the command is expected to write.
type usedOutput struct {
	*toolOutput
	// resolved is the directory's path, free of symlinks.
	resolved string
	exists   bool
	writer   string
}

// addOutputs adds the rules for the output directories of definition. It must follow the grants of its caches.
func (t *Tools) addOutputs(definition *tool, configs trustedConfigs) {
	for index := range definition.outputs {
		output := &definition.outputs[index]
		if output.usageMarker != "" && !t.hasProjectFile(output.usageMarker) {
			continue
		}
		path := output.location.expand(t.ctx.Host, configs)
		if path == "" {
			continue
		}
		target, isSafe := t.ctx.Taint.ResolveDiscovered(path)
		if !isSafe {
			continue
		}
		if output.kind == outputArtifacts && t.sharesCaches {
			t.grantCache(path, definition)
		} else if output.kind != outputInCache {
			t.grantOutputReadOnly(target, definition.source())
		}
		if writer := t.findWriter(output.writers); writer != "" {
			t.usedOutputs = append(t.usedOutputs, usedOutput{output, target.Path, target.Exists, writer})
		}
	}
}

// grantOutputReadOnly makes writes to target fail, unless a grant lets them reach the host.
func (t *Tools) grantOutputReadOnly(target pathutil.ResolvedPath, source settings.Source) {
	rule := pathrule.Rule{Path: target.Path, Level: pathrule.ReadOnly, Source: source, Mode: target.Mode}
	level, grant, _ := t.ctx.Paths.Lookup(target.Path)
	// All of /tmp is private to the project, and is expected to be.
	inPrivateCache := level == pathrule.ReadWrite && grant.Store != "" && grant.Source.Origin == settings.FromTool
	switch {
	case inPrivateCache:
		if !target.Exists {
			rule.Backing = pathrule.BackingEmpty
			rule.Mode = fs.ModeDir
		}
		t.ctx.Paths.AddLinks(target.Links)
		t.ctx.Paths.SetGrant(&rule)
	case target.Exists && level != pathrule.ReadWrite:
		t.ctx.Paths.AddDefaultGrant(target, rule)
	}
}

// findWriter returns the text of the first of writers that matches a call of the command, or "".
func (t *Tools) findWriter(writers []commandPattern) string {
	for _, writer := range writers {
		if slices.ContainsFunc(t.ctx.Calls, writer.matchesCall) {
			return strings.Join(writer, " ")
		}
	}
	return ""
}

// commandPattern is the name of a program, followed by words that must be among its arguments in any order.
type commandPattern []string

func (p commandPattern) matchesCall(call []string) bool {
	if shellparse.ProgramName(call) != p[0] {
		return false
	}
	for _, word := range p[1:] {
		if !slices.Contains(call[1:], word) {
			return false
		}
	}
	return true
}

// ListDeniedOutputs returns the output directories that the command is expected to write and cannot.
func (t *Tools) ListDeniedOutputs() []pathrule.Denial {
	var denials []pathrule.Denial
	for _, output := range t.usedOutputs {
		if output.kind == outputInCache || t.hasProjectFile(output.successMarker) {
			continue
		}
		denial := pathrule.Denial{
			Decision: t.ctx.Decide(output.resolved, pathrule.ReadWrite),
			Access:   pathrule.AccessWrite,
		}
		if denial.Allowed {
			continue
		}
		if _, _, restriction := t.ctx.Paths.Lookup(output.resolved); output.kind == outputTrust {
			denial.Reason = "it records what may run outside the sandbox; run " + output.writer + " outside"
			denial.Fix = nil
		} else if restriction == nil {
			denial.Reason = "programs outside the sandbox run what " + output.writer + " writes there"
			if !output.exists && denial.Fix != nil {
				// The usual fix grants the nearest existing parent, which may be the home directory.
				denial.Reason += "; create the directory before granting it"
				denial.Fix = settings.Fix{{Key: settings.ReadWritePaths, Value: settings.EscapePath(output.resolved)}}
			}
		}
		denials = append(denials, denial)
	}
	return denials
}

// hasProjectFile reports whether name exists in the working directory or in the project's root.
func (t *Tools) hasProjectFile(name string) bool {
	if name == "" {
		return false
	}
	return pathutil.Exists(filepath.Join(t.ctx.Dir, name)) ||
		pathutil.Exists(filepath.Join(t.ctx.ProjectRoot, name))
}

// ListPrivateInstalls returns a notice for each directory into which
// the command is expected to install and whose changes do not reach the host.
func (t *Tools) ListPrivateInstalls() []string {
	var notices []string
	for _, output := range t.usedOutputs {
		level, grant, _ := t.ctx.Paths.Lookup(output.resolved)
		if level == pathrule.ReadWrite && grant.Store != "" {
			notices = append(notices, fmt.Sprintf("what %s writes to %s is visible only in this project's sandboxes",
				output.writer, textutil.Printable(t.ctx.Host.Abbreviate(output.resolved))))
		}
	}
	return notices
}
