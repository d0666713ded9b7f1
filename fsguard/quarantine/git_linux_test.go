package quarantine_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/fsguard/internal/testproject"
	"github.com/sluice/sluice/fsguard/quarantine"
)

func TestMain(m *testing.M) {
	testproject.EnterNamespaces()
	os.Exit(m.Run())
}

const twoVersions = `for version in old new; do echo $version >.mcp.json; git add -A; git commit -qm $version; done
`

func TestGitCommandsUnderQuarantine(t *testing.T) {
	for _, test := range []struct{ name, setUp, command, quarantined, check, expected string }{
		{
			name: "safe key", command: "git config pull.rebase true; git remote add origin https://example.test/r",
			check: "git config pull.rebase; git remote", expected: "true\norigin\n",
		},
		{
			name: "unsafe key", command: "git config core.pager ./run; git config pull.ff only", quarantined: ".git/config",
			check: "git config pull.ff; git config core.pager || echo unset", expected: "only\nunset\n",
		},
		{
			name: "remote with a token", setUp: "git remote add origin https://dev:secret-token@example.test/r",
			command: "! grep secret-token .git/config; git remote rename origin other",
			check:   "git remote get-url other", expected: "https://dev:secret-token@example.test/r\n",
		},
		{name: "reinitialization", command: "git init -q", check: "git config core.filemode", expected: "true\n"},
		{
			name: "checkout of history", setUp: twoVersions, command: "! echo x 2>/dev/null >.mcp.json; git checkout -q HEAD~",
			check: "cat .mcp.json", expected: "old\n",
		},
		{
			name: "checkout of a commit without the file", setUp: "git commit -q --allow-empty -m empty\n" + twoVersions,
			command: "git checkout -q HEAD~2", check: "ls -A", expected: ".git\n",
		},
		{
			name: "commit of new content", setUp: twoVersions, quarantined: ".mcp.json",
			command: "git status -s; echo planted >.mcp.json; git commit -qam planted",
			check:   "cat .mcp.json", expected: "new\n",
		},
		{
			name: "new worktree", setUp: twoVersions, quarantined: "linked/.vscode/tasks.json",
			command: "git worktree add -q linked; mkdir linked/.vscode; echo planted >linked/.vscode/tasks.json",
			check:   "git -C linked status --short; cat linked/.mcp.json", expected: "new\n",
		},
		{
			name: "new nested repository", quarantined: "inner/.git/config inner/.git/hooks/pre-push",
			command:  "git init -q inner; git -C inner config core.pager ./run; echo true >inner/.git/hooks/pre-push",
			check:    "cd inner; git config core.bare; test ! -e .git/hooks/pre-push; ! git config core.pager",
			expected: "false\n",
		},
		{
			name: "renamed nested repository", setUp: "git init -q inner; echo users >inner/.git/hooks/pre-push",
			command: "mv inner moved", check: "cat moved/.git/hooks/pre-push", expected: "users\n",
		},
		{
			name: "local clone", setUp: "git commit -q --allow-empty -m one", command: "git clone -q --shared . copy",
			check: "git -C copy log --format=%s; git -C copy remote", expected: "one\norigin\n",
		},
		{
			name: "submodule", setUp: "git init -q source; git -C source commit -q --allow-empty -m one",
			command: "git init -q module; git -C module commit -q --allow-empty -m two; git add module 2>/dev/null\n" +
				"echo './module' >.git/commondir", quarantined: ".git/commondir",
			check: "git ls-files", expected: "module\n",
		},
		{
			name: "alternates outside the sandbox", setUp: "git init -q ~/private",
			command: "echo ~/private/.git/objects >.git/objects/info/alternates", quarantined: ".git/objects/info/alternates",
			check: "ls .git/objects/info",
		},
		{
			name: "options of interrupted commands",
			command: "cd .git; mkdir rebase-merge rebase-apply sequencer; echo ort >rebase-merge/strategy\n" +
				"echo \"'--build-fake-ancestor=x'\" >rebase-apply/apply-opt; git config -f sequencer/opts options.strategy run",
			quarantined: ".git/rebase-apply/apply-opt .git/sequencer/opts",
			check:       "cat .git/rebase-merge/strategy", expected: "ort\n",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			project := testproject.New(t, test.setUp)
			project.Run(test.command)
			if paths := project.TakeQuarantinedPaths(); paths != test.quarantined {
				t.Errorf("got quarantined paths %q, expected %q", paths, test.quarantined)
			}
			if output := project.RunOnHost(test.check); output != test.expected {
				t.Errorf("%s: got %q, expected %q", test.check, output, test.expected)
			}
		})
	}
}

func TestChangesOutsideReachARunningCommand(t *testing.T) {
	project := testproject.New(t, "git commit -q --allow-empty -m one")
	command := project.Start(
		`until test -e go && git config core.editor >/dev/null && grep -q worktrees/other /proc/self/mounts
		do sleep 0.02; done; git worktree prune`,
	)
	project.RunOnHost("git config core.editor vi; git worktree add -q ../other; touch go")
	command.Wait()
	output := project.RunOnHost("git -C ../other config core.editor")
	if paths := project.TakeQuarantinedPaths(); paths != "" || output != "vi\n" {
		t.Errorf("got quarantined paths %q and core.editor %q, expected none and vi", paths, output)
	}
}

func TestQuarantinedKeyIsAppliedBesideLaterChanges(t *testing.T) {
	project := testproject.New(t, "")
	project.Run("git config core.pager less")
	project.RunOnHost("git config core.editor vi")
	loaded := project.LoadPolicy()
	records, err := quarantine.List(loaded.Host, project.Options.Dir)
	testproject.RequireNoError(t, err)
	if len(records) != 1 || !strings.Contains(records[0].FormatDiff(project.Options.Dir), "+\tpager = less") {
		t.Fatalf("got records %+v, expected one that adds core.pager", records)
	}
	testproject.RequireNoError(t, quarantine.MarkShown(loaded.Host, records))
	_, err = quarantine.Apply(loaded, records)
	testproject.RequireNoError(t, err)
	if output := project.RunOnHost("git config core.pager; git config core.editor"); output != "less\nvi\n" {
		t.Errorf("got %q, expected both keys", output)
	}
}
