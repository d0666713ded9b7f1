package pathentry

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// directoryNames are the denied names that conventionally are directories.
var directoryNames = []string{
	".aws", ".azure", ".cache", ".config", ".docker", ".gnupg", ".kube", ".secrets", ".ssh", ".terraform", ".venv",
	"certs", "data", "keys", "node_modules", "private", "secrets",
}

// choosePlaceholder returns the type of mount point for a missing denied path, as the user wrote it.
// A directory would receive the user's `cp .env.example .env`, whereas a file only makes `mkdir` fail,
// so a file is the default.
func choosePlaceholder(text string) pathrule.Placeholder {
	if strings.HasSuffix(text, "/") || slices.Contains(directoryNames, filepath.Base(text)) {
		return pathrule.DirPlaceholder
	}
	return pathrule.FilePlaceholder
}

// ListWritable returns the targets of the read/write entries.
func (r *Requests) ListWritable() []pathutil.ResolvedPath {
	var targets []pathutil.ResolvedPath
	for _, requested := range r.rules {
		if requested.level == pathrule.ReadWrite {
			targets = append(targets, requested.target)
		}
	}
	return targets
}

// ApplyRules adds the grants and denials.
func (r *Requests) ApplyRules() {
	// Whether a symlink is trusted depends on what is writable, so every read/write entry
	// counts before any symlink is followed.
	pendingWritable := map[string]bool{}
	for _, target := range r.ListWritable() {
		pendingWritable[target.Path] = true
	}
	for _, requested := range r.rules {
		if requested.level != pathrule.Denied {
			r.applyGrant(requested, pendingWritable)
			continue
		}
		rule := requested.newRule()
		rule.Missing = choosePlaceholder(requested.Text)
		r.ctx.Paths.AddRestriction(rule, requested.target.Links)
	}
}

func (r *Requests) applyGrant(requested request, pendingWritable map[string]bool) {
	paths := r.ctx.Paths
	target := requested.target
	if !target.Exists {
		// A settings file may serve several machines, and a missing path in the project only lifts a protection.
		report := r.ctx.AddNote
		if requested.Source.Origin == settings.FromFlag && !pathutil.Within(target.Path, r.ctx.ProjectRoot) {
			report = r.ctx.AddWarning
		}
		report("%s (%s) does not exist and is left out; create it to grant it", requested.Text, requested.Source)
		return
	}
	if requested.isClipped && paths.Level(target.Path) >= requested.level {
		return // the rule would be more specific than the user's entry
	}
	rejectedIndex := slices.IndexFunc(target.Links, func(link pathutil.Link) bool {
		return (link.IsLastComponent() && requested.Source.Origin != settings.FromFlag) ||
			r.ctx.Taint.IsUntrustedSymlink(link, target.Path, pendingWritable)
	})
	rule := requested.newRule()
	paths.AddLinks(target.Links)
	if rejectedIndex < 0 {
		paths.AddGrant(rule)
		if rule.Level == pathrule.ReadOnly {
			paths.PinLinks(target.Links)
		}
		return
	}
	r.ctx.AddNote("%s (%s) leads through the symlink %s, which does not grant its target %s",
		requested.Text, requested.Source, target.Links[rejectedIndex].Path, target.Path)
	if rule.Level == pathrule.ReadOnly {
		rule.Missing = pathrule.NoPlaceholder
		paths.AddRestriction(rule, target.Links)
	}
}

// ApplyExcludedReadOnly adds the read-only entries outside the managed allowlists where they lower a writable grant.
// Call it again after adding writable grants.
func (r *Requests) ApplyExcludedReadOnly() { r.lowerWritableGrants(r.excludedReadOnly) }

// lowerWritableGrants applies each read-only request whose path is inside a writable grant.
func (r *Requests) lowerWritableGrants(requests []request) {
	paths := r.ctx.Paths
	for _, requested := range requests {
		rule := requested.newRule()
		rule.Missing = pathrule.NoPlaceholder
		_, grant, _ := paths.Lookup(rule.Path)
		switch {
		case !requested.target.Exists || grant == nil || grant.Level != pathrule.ReadWrite:
			paths.AddInactiveRule(rule)
		case grant.Backing == pathrule.BackingHost:
			paths.AddGrant(rule)
			paths.PinLinks(requested.target.Links)
		default:
			paths.AddRestriction(rule, requested.target.Links)
		}
	}
}

// ApplyRestrictions lowers existing paths to the level of each restriction-only entry, and never raises one.
// It must run after every grant and protection has been added: an earlier read-only rule would count as the user's
// override of a protection.
//
// A read/write entry is an exception to the read-only entries of its own file: its path keeps its previous level.
func (r *Requests) ApplyRestrictions() {
	paths := r.ctx.Paths
	var readOnlyRequests []request
	var exceptions []*pathrule.Rule
	for _, requested := range r.restrictions {
		target := requested.target
		level, grant, _ := paths.Lookup(target.Path)
		switch {
		case !target.Exists:
		case requested.level == pathrule.Denied:
			if r.overlapsNonSystemGrant(target.Path) {
				paths.AddRestriction(requested.newRule(), target.Links)
			}
		case level != pathrule.ReadWrite || grant.Source.Origin == settings.FromSystem:
		case requested.level == pathrule.ReadOnly:
			readOnlyRequests = append(readOnlyRequests, requested)
		case grant.Backing == pathrule.BackingHost && !r.isRestrictedByOtherFile(requested):
			exception := *grant
			exception.Path = target.Path
			exception.Mode = target.Mode
			exceptions = append(exceptions, &exception)
		}
	}
	r.lowerWritableGrants(readOnlyRequests)
	for _, requested := range readOnlyRequests {
		if grant := paths.GetGrant(requested.target.Path); grant != nil && grant.Level == pathrule.ReadOnly {
			grant.Tainted = true
		}
	}
	for _, exception := range exceptions {
		if level, grant, _ := paths.Lookup(exception.Path); level == pathrule.ReadOnly && grant.Path != exception.Path {
			paths.AddGrant(exception)
		}
	}
}

// isRestrictedByOtherFile reports whether a read-only entry from another settings file covers the exception's path.
func (r *Requests) isRestrictedByOtherFile(exception request) bool {
	return slices.ContainsFunc(r.restrictions, func(other request) bool {
		return other.level == pathrule.ReadOnly && other.Source.Name != exception.Source.Name &&
			pathutil.Within(exception.target.Path, other.target.Path)
	})
}

// overlapsNonSystemGrant reports whether path, or something under it, has a grant that is not a system grant.
func (r *Requests) overlapsNonSystemGrant(path string) bool {
	for grantPath, grant := range r.ctx.Paths.Grants() {
		overlaps := pathutil.Within(path, grantPath) || pathutil.Within(grantPath, path)
		if overlaps && grant.Source.Origin != settings.FromSystem {
			return true
		}
	}
	return false
}
