package netrule

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const branchPrefix = "refs/heads/"

// normalizeBranch ignores letter case, as a server's file system may.
func normalizeBranch(text string) string {
	return strings.TrimPrefix(strings.ToLower(textutil.TrimInvisible(text)), branchPrefix)
}

// CheckBranchEntry returns a [settings.Error] if entry is not a branch name or a glob.
func CheckBranchEntry(entry settings.Entry) error {
	pattern := normalizeBranch(entry.Text)
	isValid := pattern != "" && doublestar.ValidatePattern(pattern) && !strings.ContainsAny(pattern, " :~") &&
		!strings.HasPrefix(pattern, "refs/") && !strings.HasSuffix(pattern, "/")
	if !isValid {
		return entry.Source.Errorf("%s: expected a branch name or a glob, not %q", entry.Key.ShortName(), entry.Text)
	}
	return nil
}

// ProtectsBranches reports whether any branch is protected.
func (r *RuleSet) ProtectsBranches() bool { return len(r.protectedBranches) > 0 }

// DecideRefUpdate returns the verdict on a push that changes the reference with the full name ref.
// A pattern also covers the branches below one that it matches, so "release/*" covers "release/1/fix".
func (r *RuleSet) DecideRefUpdate(ref string) settings.Verdict {
	branch, isBranch := strings.CutPrefix(strings.ToLower(ref), branchPrefix)
	for _, entry := range r.protectedBranches {
		pattern := normalizeBranch(entry.Text)
		isMatch := doublestar.MatchUnvalidated(pattern, branch) || doublestar.MatchUnvalidated(pattern+"/**", branch)
		if !isBranch || !isMatch {
			continue
		}
		verdict := settings.Verdict{Reason: "protectedBranches has " + entry.Text, Source: entry.Source}
		verdict.Alternative = "push to another branch, or push outside the sandbox"
		return verdict
	}
	return settings.Verdict{
		Allowed: true,
		Reason:  "not in protectedBranches",
		Source:  settings.Source{Origin: settings.FromDefault},
	}
}
