package git_test

import (
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
)

func TestAlternateIsGrantedOnlyIfNoCommandCouldHaveAddedIt(t *testing.T) {
	const file = "project/.git/objects/info/alternates"
	for name, test := range map[string]struct {
		prepare  func(home *policytest.Home, entry string)
		expected pathrule.Level
	}{
		"recorded by the first run": {func(home *policytest.Home, entry string) {
			home.WriteFile(file, entry)
			home.RecordRun()
		}, pathrule.ReadOnly},
		"quoted, after a comment": {func(home *policytest.Home, entry string) {
			home.WriteFile(file, "# comment\n\""+entry+"\"\n")
		}, pathrule.ReadOnly},
		"added after a run": {func(home *policytest.Home, entry string) {
			home.RecordRun()
			home.WriteFile(file, entry)
		}, pathrule.Denied},
		"added by a command at another path": {func(home *policytest.Home, entry string) {
			policytest.RequireNoError(t, policy.MarkAddedAlternates(home.Load().Host, nil, []byte(entry)))
			home.WriteFile(file, entry)
		}, pathrule.Denied},
		"relative": {func(home *policytest.Home, _ string) {
			home.WriteFile(file, "../../../source/.git/objects")
		}, pathrule.Denied},
	} {
		t.Run(name, func(t *testing.T) {
			home := policytest.NewHome(t, nil)
			home.InitRepository("project")
			home.InitRepository("source")
			test.prepare(home, home.Path("source/.git/objects"))
			resolved := home.Resolve("git", "log")
			home.AssertLevels(resolved, map[string]pathrule.Level{
				"source/.git/objects": test.expected,
				"source/.git/config":  pathrule.Denied,
			})
			if isDenied := test.expected == pathrule.Denied; (len(resolved.Warnings) == 1) != isDenied {
				t.Errorf("warnings are %q with the level %s", resolved.Warnings, test.expected)
			}
		})
	}
}

func TestOptionalPrefixOfIncludeIsLiteral(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/shared.cfg": "[include]\npath = :(optional)local.cfg\n"})
	home.InitRepository("project")
	home.RunGit("project", "config", "include.path", "../shared.cfg")
	home.AssertLevels(home.Resolve(), map[string]pathrule.Level{
		"project/:(optional)local.cfg": pathrule.ReadOnly,
		"project/local.cfg":            pathrule.ReadWrite,
	})
}
