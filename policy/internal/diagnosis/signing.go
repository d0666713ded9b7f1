package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// gitFatalStatus is Git's exit status when it cannot sign. An empty commit and a failed hook give 1.
const gitFatalStatus = 128

var committingSubcommands = []string{"commit", "merge", "rebase", "cherry-pick", "revert", "am"}

// checkSigning finds a Git command that signs with a key that the sandbox cannot use.
func checkSigning(e *Evidence) []Finding {
	isReported := strings.Contains(e.Output, "failed to write commit object") ||
		strings.Contains(e.Output, "unable to sign the tag")
	isLikely := e.Output == "" && e.Status == gitFatalStatus && slices.ContainsFunc(e.listCalls("git"), e.signsObject)
	if !isReported && !isLikely {
		return nil
	}
	if e.GitConfig.Get("gpg.format") == "ssh" {
		return e.describeSSHSigning()
	}
	keyDir := cmp.Or(e.Context.Host.ExpandTemplate("$GNUPGHOME"), e.Context.Host.ExpandTemplate("~/.gnupg"))
	if _, isDenied := e.FindDenial(keyDir, pathrule.AccessRead); !isDenied {
		return nil
	}
	return newFinding("Git signs with GPG, whose keys and agent are outside the sandbox",
		"commit with --no-gpg-sign, and sign outside the sandbox: git commit --amend --no-edit -S", nil)
}

func (e *Evidence) describeSSHSigning() []Finding {
	var steps []string
	var fix settings.Fix
	if key := e.GitConfig.Get("user.signingkey"); !strings.HasSuffix(key, ".pub") {
		if _, isDenied := e.FindDenial(key, pathrule.AccessRead); isDenied {
			steps = append(steps, "set user.signingKey to the key's .pub file")
		}
	}
	if !e.Settings.IsEnabled(settings.SSHAgent) {
		fix = settings.Fix{{Key: settings.SSHAgent}}
		steps = append(steps, "load the key with ssh-add and "+fix.String())
	}
	if steps == nil {
		return nil
	}
	return newFinding("Git signs with an ssh key, which is outside the sandbox", strings.Join(steps, ", then "), fix)
}

// signsObject reports whether a call of Git signs a commit or a tag.
func (e *Evidence) signsObject(call []string) bool {
	switch {
	case hasArgument(call, "--no-gpg-sign", "--no-sign"):
		return false
	case hasArgument(call, committingSubcommands...):
		return hasArgument(call, "-S", "--gpg-sign") || !gitconfig.IsFalse(e.GitConfig.Get("commit.gpgsign"))
	case hasArgument(call, "tag"):
		return hasArgument(call, "-s", "--sign") || !gitconfig.IsFalse(e.GitConfig.Get("tag.gpgsign"))
	}
	return false
}
