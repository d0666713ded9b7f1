package git_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
)

func TestConfigAndHooksAreProtectedInRepositoryAndSubmodule(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.InitRepository("library")
	home.InitRepository("project")
	home.RunGit("project", "submodule", "--quiet", "add", home.Path("library"), "vendor/library")
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{
		"project/.git/index":                                 pathrule.ReadWrite,
		"project/.git/config":                                pathrule.ReadOnly,
		"project/.git/hooks/pre-commit":                      pathrule.ReadOnly,
		"project/.git/modules/vendor/library/index":          pathrule.ReadWrite,
		"project/.git/modules/vendor/library/config":         pathrule.ReadOnly,
		"project/.git/modules/vendor/library/hooks/pre-push": pathrule.ReadOnly,
		"project/vendor/library/main.c":                      pathrule.ReadWrite,
		"project/vendor/library/.git":                        pathrule.ReadOnly,
		"library":                                            pathrule.Denied,
	})
}

func TestFilesReferencedByConfigAreProtected(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		"project/first.cfg":  "[include]\npath = second.cfg\n",
		"project/second.cfg": "[core]\nhooksPath = githooks\n[include]\npath = first.cfg\n",
		"project/check.sh":   "",
	})
	home.InitRepository("project")
	home.RunGit("project", "config", "include.path", "../first.cfg")
	home.CreateSymlink("project/.git/hooks/pre-push", "project/check.sh")
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{
		"project/first.cfg":               pathrule.ReadOnly,
		"project/second.cfg":              pathrule.ReadOnly,
		"project/githooks/pre-commit":     pathrule.ReadOnly,
		"project/check.sh":                pathrule.ReadOnly,
		"project/.pre-commit-config.yaml": pathrule.ReadOnly,
		"project/unrelated.cfg":           pathrule.ReadWrite,
	})
}

func TestUserHooksPathIsProtectedBeforeGitInit(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.RunGit(".", "config", "--global", "core.hooksPath", ".")
	home.RunGit(".", "config", "--global", "init.templateDir", "~/template")
	resolved := home.Resolve()
	home.AssertLevels(resolved, map[string]pathrule.Level{
		"project/pre-commit": pathrule.ReadOnly,
		"project/main.c":     pathrule.ReadWrite,
	})
	expected := []string{home.Path("template/hooks")}
	if actual := resolved.BuildQuarantineScope().HookTemplates; !slices.Equal(actual, expected) {
		t.Errorf("HookTemplates = %q, expected %q", actual, expected)
	}
}

func TestInvalidConfigFailsOnlyInProjectRepository(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.InitRepository("project")
	home.InitRepository("project/fixture")
	home.WriteFile("project/fixture/.git/config", "[unterminated")
	policytest.AssertContains(t, strings.Join(home.Resolve().Notes, "\n"), "cannot protect the Git configuration")

	home.WriteFile("project/.git/config", "[unterminated")
	_, err := home.Load().Resolve(policy.Command{})
	if _, isSyntaxError := errors.AsType[*gitconfig.SyntaxError](err); !isSyntaxError {
		t.Errorf("error is %v, expected a syntax error", err)
	}
}

func TestLinkedWorktreeGrantsCommonDirAndProtectsSiblings(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.InitRepository("main")
	home.RunGit("main", "worktree", "add", "--quiet", "../project")
	home.RunGit("main", "worktree", "add", "--quiet", "../sibling")
	resolved := home.Resolve()
	home.AssertLevels(resolved, map[string]pathrule.Level{
		"main/.git/objects":                     pathrule.ReadWrite,
		"main/.git/worktrees/project/HEAD":      pathrule.ReadWrite,
		"main/.git/worktrees/project/commondir": pathrule.ReadOnly,
		"main/.git/worktrees/sibling/HEAD":      pathrule.ReadOnly,
		"main/.git/config":                      pathrule.ReadOnly,
		"project/.git":                          pathrule.ReadOnly,
		"main/file":                             pathrule.Denied,
		"sibling/file":                          pathrule.Denied,
	})
	policytest.AssertContains(t, runGitWithEnv(t, home, resolved, "", "config", "gc.reflogExpire"), "never")
}

func TestGitfileWithoutBackReferenceGrantsNothing(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/.git": "gitdir: ../other/.git\n"})
	home.InitRepository("other")
	resolved := home.Resolve()
	home.AssertLevels(resolved, map[string]pathrule.Level{"other/.git/HEAD": pathrule.Denied})
	policytest.AssertContains(t, strings.Join(resolved.Notes, "\n"), "does not point back")

	home.RunGit("other", "config", "core.worktree", "../../project")
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{"other/.git/HEAD": pathrule.ReadWrite})
}

func TestRepositoryInHomeDirectoryIsNotGranted(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"notes": ""})
	home.InitRepository(".")
	home.AssertLevels(home.Resolve("git", "checkout"), map[string]pathrule.Level{
		"notes":   pathrule.Denied,
		".git":    pathrule.Denied,
		"project": pathrule.ReadWrite,
	})
}

func TestDeniedPathsAreExcludedAndReportedIfTracked(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/tracked.env": "", "project/not tracked": ""})
	home.InitRepository("project")
	home.RunGit("project", "add", "tracked.env")
	home.Options.Deny = []string{"tracked.env", "not tracked"}
	resolved := home.Resolve()
	policytest.AssertContains(t, home.FindGrant(resolved, "project/.git/info/exclude").Content,
		"\n/not\\ tracked\n/tracked.env\n")
	expected := []string{home.Path("project/tracked.env")}
	if actual := resolved.ListTrackedDenials(); !slices.Equal(actual, expected) {
		t.Errorf("tracked denials = %q, expected %q", actual, expected)
	}
	excludeFile, pattern := resolved.FindGitExclusion(home.Path("project/a*"))
	if excludeFile != home.Path("project/.git/info/exclude") || pattern != `/a\*` {
		t.Errorf(`exclusion = %q, %q; expected .git/info/exclude and /a\*`, excludeFile, pattern)
	}
}
