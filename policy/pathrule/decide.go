package pathrule

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Decision is the verdict on one access to a path.
type Decision struct {
	settings.Verdict
	// Path is the requested path with its symlinks resolved.
	Path  string `json:"path"`
	Level Level  `json:"level"`
}

// Denial is an access that the policy denies and the host would have allowed.
type Denial struct {
	Decision
	Access Access
}

// WithOverlayResolver returns a RuleSet whose Decide examines a path under a BackingOverlay grant at resolve(path).
func (s *RuleSet) WithOverlayResolver(resolve func(path string) string) *RuleSet {
	rules := *s
	rules.resolveOverlayPath = resolve
	return &rules
}

// WithKnownDirectories returns a RuleSet whose Decide adds each directory that it examines to knownDirs, and does not
// examine those again. It is not safe for concurrent use, and only for reports: a directory may have been replaced.
func (s *RuleSet) WithKnownDirectories(knownDirs map[string]bool) *RuleSet {
	rules := *s
	rules.knownDirs = knownDirs
	return &rules
}

func (s *RuleSet) lstatUnlessKnown(path string) pathutil.Entry {
	if s.knownDirs[path] {
		return pathutil.Entry{Mode: fs.ModeDir}
	}
	entry := s.lstatInSandbox(path)
	if s.knownDirs != nil && entry.Mode.IsDir() {
		s.knownDirs[path] = true
	}
	return entry
}

// Decide evaluates an access that needs requiredLevel. path is absolute, and its symlinks are resolved
// as they would be in the sandbox.
func (s *RuleSet) Decide(path string, requiredLevel Level) Decision {
	target := pathutil.ResolveWith(path, s.lstatUnlessKnown)
	for _, link := range target.Links {
		level, _, restriction := s.Lookup(link.Path)
		if level != Denied || (restriction == nil && s.HasLink(link.Path)) {
			continue
		}
		decision := s.decideResolved(link.Path, requiredLevel)
		decision.Path = target.Path
		if restriction == nil {
			decision.Fix = s.findSymlinkFix(link, target.Path, requiredLevel)
		}
		return decision
	}
	decision := s.decideResolved(target.Path, requiredLevel)
	isMissingForRead := decision.Allowed && !target.Exists && requiredLevel == ReadOnly
	if isMissingForRead && s.HostPath(target.Path) != target.Path && pathutil.Exists(target.Path) {
		_, grant, _ := s.Lookup(target.Path)
		decision.Verdict = settings.Verdict{
			Reason: grant.Path + " is private to the project",
			Source: grant.Source,
			Fix:    NewGrantFix(target.Path, requiredLevel),
		}
	}
	return decision
}

func (s *RuleSet) lstatInSandbox(path string) pathutil.Entry {
	_, grant, _ := s.Lookup(path)
	switch {
	case grant != nil && grant.Backing == BackingProcesses:
		return pathutil.Entry{Mode: fs.ModeDir} // the host's /proc is unrelated to the sandbox's
	case grant != nil && grant.Backing == BackingOverlay && s.resolveOverlayPath != nil:
		return pathutil.LstatEntry(s.resolveOverlayPath(path))
	}
	return pathutil.LstatEntry(s.HostPath(path))
}

// decideResolved is Decide for a path that is free of symlinks.
func (s *RuleSet) decideResolved(path string, requiredLevel Level) Decision {
	level, grant, restriction := s.Lookup(path)
	decision := Decision{Path: path, Level: level}
	decision.Allowed = level >= requiredLevel
	if rule := cmp.Or(restriction, grant); rule != nil {
		decision.Reason = rule.describe()
		decision.Source = rule.Source
	} else {
		decision.Reason = "no rule grants it"
		decision.Source = settings.Source{Origin: settings.FromDefault}
	}
	if !decision.Allowed {
		decision.Fix = s.findFix(path, requiredLevel, grant)
	}
	return decision
}

// NewDenial returns the decision on an access that rule, which is in no RuleSet, denies.
func NewDenial(rule *Rule) Decision {
	decision := Decision{Path: rule.Path, Level: rule.Level}
	decision.Reason = rule.describe()
	decision.Source = rule.Source
	if rule.Source.IsUserDefined() {
		decision.Fix = settings.Fix{newRemoval(rule)}
	}
	return decision
}

func (r *Rule) describe() string {
	subject := r.Path
	if r.IsMatch {
		subject += ", which matches " + r.Text + ","
	}
	if r.Masked && r.Level != Denied {
		return subject + " is masked: read-only, with placeholder tokens for its secrets"
	}
	return fmt.Sprintf("%s is %s", subject, r.Level)
}
