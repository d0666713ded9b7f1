package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/pathhint"
	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Decide evaluates an access that needs requiredLevel. path may be relative to r.Dir and may contain symlinks.
// A quarantined write counts as denied.
func (r *Resolved) Decide(path string, requiredLevel pathrule.Level) pathrule.Decision {
	return r.adjustDecision(r.Paths.Decide(r.ctx.Host.Abs(path, r.Dir), requiredLevel), requiredLevel)
}

// adjustDecision applies the quarantine to a decision of the path rules,
// and removes a fix that the managed settings forbid or that would expose credentials.
func (r *Resolved) adjustDecision(decision pathrule.Decision, requiredLevel pathrule.Level) pathrule.Decision {
	decision = r.applyPatterns(decision, requiredLevel)
	if decision.Allowed && requiredLevel == pathrule.ReadWrite {
		rule, isQuarantined := r.protector.FindRule(decision.Path)
		if isQuarantined && r.ctx.Paths.IsWritableOnHost(decision.Path) {
			decision.Level = pathrule.ReadOnly
			decision.Verdict = autoexec.NewVerdict(rule.Path, rule.Reason)
		}
	}
	for _, change := range decision.Fix {
		managedSource, isForbidden := r.constraints.Forbids(settings.Entry{Key: change.Key, Text: change.Value})
		if isForbidden && change.RemoveFrom == nil {
			decision.Reason += ", and " + change.Key.ShortName() + " is limited to other paths"
			decision.Source = managedSource
			decision.Fix = nil
			break
		}
	}
	return r.hintFilter.ReplaceUnsafeFix(decision, requiredLevel)
}

// IsQuarantined reports whether a write to path succeeds in the sandbox and is then subject to review.
func (r *Resolved) IsQuarantined(path string) bool {
	_, hasRule := r.protector.FindRule(path)
	return hasRule && r.Paths.Level(path) == pathrule.ReadWrite
}

// FindDenial evaluates an access, and reports whether the sandbox is the cause of its failure. It reports false
// if the policy allows the access, or if it would also fail on the host because of a missing path or a file mode.
func (r *Resolved) FindDenial(path string, access pathrule.Access) (pathrule.Denial, bool) {
	denial := pathrule.Denial{Decision: r.Decide(path, access.RequiredLevel()), Access: access}
	target := denial.Path
	if denial.Allowed || r.IsQuarantined(target) {
		return denial, false
	}
	_, _, restriction := r.Paths.Lookup(target)
	if access == pathrule.AccessRead {
		isImplicitDir := restriction == nil && (r.Paths.IsGrantAncestor(target) || pathutil.Within(r.Dir, target))
		return denial, !isImplicitDir && pathutil.IsReadable(target)
	}
	if pathutil.Exists(target) {
		return denial, pathutil.IsWritable(target)
	}
	// A missing restricted path has a placeholder in the sandbox, so any write to it may have been a creation.
	mayCreate := access == pathrule.AccessCreate || restriction != nil
	return denial, mayCreate && pathutil.IsWritable(filepath.Dir(target))
}

// maxInspectedWords bounds the number of command-line words that [Resolved.ListDeniedArguments] evaluates.
const maxInspectedWords = 2000

// ListDeniedArguments returns the denials for the paths that the command line names.
func (r *Resolved) ListDeniedArguments() []pathrule.Denial {
	denials := r.tools.ListDeniedOutputs()
	wordCount := 0
	for _, call := range r.ctx.Calls {
		program := shellparse.ProgramName(call)
		if program == "echo" || program == "printf" || shellparse.IsWrapper(program) {
			continue
		}
		for index, word := range call {
			wordCount++
			if wordCount > maxInspectedWords {
				return denials
			}
			if _, value, hasValue := strings.Cut(word, "="); hasValue && strings.HasPrefix(word, "-") {
				word = value
			}
			if index == 0 && !strings.Contains(word, "/") {
				word = pathutil.SearchPath(filepath.SplitList(r.ctx.Host.Getenv("PATH")), word, pathutil.Exists)
			}
			if word == "" || word[0] == '-' {
				continue
			}
			denial, isDenied := r.FindDenial(word, inferAccess(program, call, index))
			isListed := slices.ContainsFunc(denials, func(other pathrule.Denial) bool { return other.Path == denial.Path })
			if isDenied && !isListed {
				denials = append(denials, denial)
			}
		}
	}
	return denials
}

// inferAccess returns the access that program probably makes to the path call[index].
// A shell redirection is a call whose program is the operator.
func inferAccess(program string, call []string, index int) pathrule.Access {
	if index == 0 {
		return pathrule.AccessRead
	}
	switch program {
	case ">", ">>", ">|", "&>", "&>>", "touch", "mkdir", "tee", "mv", "truncate":
		return pathrule.AccessCreate
	case "rm", "rmdir", "chmod":
		return pathrule.AccessWrite
	case "git":
		createsLast := slices.Contains(call, "clone") || slices.Contains(call, "init")
		if slices.Contains(call[:index], "worktree") || (createsLast && index == len(call)-1) {
			return pathrule.AccessCreate
		}
	case "cp", "ln", "install", "rsync":
		if index == len(call)-1 {
			return pathrule.AccessCreate
		}
	}
	if call[index-1] == "-o" || call[index-1] == "--output" {
		return pathrule.AccessCreate
	}
	return pathrule.AccessRead
}

// MayContainCredentials reports whether the name of path suggests a secret,
// or path is above or under a well-known location of credentials or host sockets.
func MayContainCredentials(host *hostenv.Host, path string) bool {
	return pathhint.MayContainCredentials(host, path)
}
