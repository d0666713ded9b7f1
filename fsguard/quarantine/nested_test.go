//go:build unix

package quarantine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/policy/autoexec"
)

const nestedFixture = `mkdir -p apps/web/.vscode apps/api; echo original >apps/web/.vscode/tasks.json
	touch apps/web/main.js apps/api/main.go; git add -A; git commit -qm one; git branch -M main
`

// runMonitored runs script as one command, and returns the relative paths of all quarantined changes.
func (p *testProject) runMonitored(script string) []string {
	p.t.Helper()
	monitor := p.startMonitor()
	p.t.Cleanup(func() { autoexec.CloseListings(monitor.state.Scope.Search.CacheDir) })
	p.runShell(script)
	requireNoError(p.t, monitor.Close())
	var paths []string
	for _, record := range p.listRecords() {
		paths = append(paths, strings.TrimPrefix(record.Path, p.options.Dir+"/"))
	}
	slices.Sort(paths)
	return paths
}

func TestChangesInSubdirectories(t *testing.T) {
	const tasks = "apps/web/.vscode/tasks.json"
	const isClean = `test -z "$(git status --porcelain)"`
	const hookedRepository = "git init -q a/b/repo; echo x >a/b/repo/.git/hooks/pre-commit"
	for name, test := range map[string]struct{ setup, command, expected, check string }{
		"edit":   {command: "echo x >" + tasks, expected: tasks, check: isClean},
		"delete": {command: "rm -r apps/web/.vscode", expected: tasks, check: isClean},
		"create": {
			command:  "mkdir -p apps/api/.claude/hooks; echo x >apps/api/.claude/hooks/a",
			expected: "apps/api/.claude/hooks/a", check: "test ! -e apps/api/.claude",
		},
		"rename an older directory to a protected name": {
			setup: "mkdir plain; echo x >plain/tasks.json", command: "mv plain apps/api/.vscode",
			expected: "apps/api/.vscode/tasks.json",
		},
		"move out of a regenerable directory": {
			setup: "mkdir -p node_modules/x; echo x >node_modules/x/.mcp.json", command: "mv node_modules/x apps/x",
			expected: "apps/x/.mcp.json",
		},
		"symlink": {command: "ln -s ../web apps/api/.vscode", expected: "apps/api/.vscode"},
		"unreadable directories": {
			command: "mkdir -p a/b; echo x >a/b/.mcp.json; chmod 100 a/b a", expected: "a/b/.mcp.json",
		},
		"copy": {command: "cp -R apps/web apps/copy", expected: "apps/copy/.vscode/tasks.json"},
		"rename and edit": {
			command: "mv apps/web site; echo x >site/.vscode/tasks.json", expected: "site/.vscode/tasks.json",
			check: "grep original site/.vscode/tasks.json",
		},
		"new repository": {command: hookedRepository, expected: "a/b/repo/.git/hooks/pre-commit"},
		"existing repository": {
			setup: hookedRepository, command: "echo y >a/b/repo/.git/hooks/pre-push",
			expected: "a/b/repo/.git/hooks/pre-push",
		},
		"commit in a new repository": {
			command:  "git init -q a/b; cd a/b; echo x >.mcp.json; git add -A; git commit -qm one",
			expected: "a/b/.mcp.json",
		},
		"edit in a clone": {
			command:  "git clone -q . a/b; cd a/b; echo x >" + tasks + "; git commit -qam two",
			expected: "a/b/" + tasks,
		},
		"clone over a tracked directory": {
			command: "rm -r apps/api; git clone -q . apps/api", expected: "apps/api/" + tasks,
		},
		"clone":             {command: "git clone -q . a/b", check: "cd a/b; " + isClean},
		"shallow clone":     {setup: "git tag v1", command: "git clone -q --depth 1 -b v1 file://$PWD a/b"},
		"worktree":          {command: "git worktree add -q a/b", check: "cd a/b; " + isClean},
		"git mv":            {command: "git mv apps packages; git commit -qm two", check: isClean},
		"rm -r":             {command: "rm -r apps/web", check: "test ! -e apps/web"},
		"move a repository": {setup: hookedRepository + "; echo x >a/b/repo/.mcp.json", command: "mv a c"},
		"git switch": {
			setup:   "git switch -qc other; git mv apps/web site; echo x >site/.vscode/tasks.json; git commit -qam two",
			command: "git switch -q main", check: isClean,
		},
		"install":       {command: "mkdir -p apps/node_modules/x; echo x >apps/node_modules/x/.mcp.json"},
		"similar names": {command: "mkdir apps/.vscode; echo x | tee apps/.vscode/launch.json apps/tasks.json apps/HEAD"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			project := newTestProject(t, nestedFixture+test.setup)
			if got := strings.Join(project.runMonitored(test.command), " "); got != test.expected {
				t.Errorf("got the quarantined paths %q, expected %q", got, test.expected)
			}
			project.runShell(test.check)
		})
	}
}

func TestOnlyTrackedDirectoriesAreCheckedDuringRun(t *testing.T) {
	project := newTestProject(t, nestedFixture)
	monitor := project.startMonitor()
	project.runShell("mkdir fixture; echo x | tee apps/api/.mcp.json fixture/.mcp.json")
	for deadline := time.Now().Add(time.Minute); len(project.findings) == 0 && time.Now().Before(deadline); {
		requireNoError(t, monitor.runPass(func() { monitor.checkAll(duringRun) }))
		time.Sleep(settleInterval)
	}
	project.runShell("test ! -e apps/api/.mcp.json; test -e fixture/.mcp.json")
	requireNoError(t, monitor.Close())
	project.runShell("test ! -e fixture/.mcp.json")
}

func TestNestedFileCommittedInsideIsNotHistory(t *testing.T) {
	project := newTestProject(t, nestedFixture)
	project.runMonitored(`git switch -qc other; echo x >apps/api/.mcp.json; git add -A; git commit -qm two
		git switch -q main`)
	project.runMonitored("true") // the next search uses inotify
	if got := project.runMonitored("git switch -q other"); !slices.Equal(got, []string{"apps/api/.mcp.json"}) {
		t.Errorf("got the quarantined paths %q, expected apps/api/.mcp.json", got)
	}
}

func TestNestedFileAppliedDuringAnotherRunIsKept(t *testing.T) {
	project := newTestProject(t, nestedFixture)
	project.runMonitored("echo x >apps/api/.mcp.json")
	monitor := project.startMonitor()
	_, err := Apply(project.loadPolicy(), project.listRecords())
	requireNoError(t, err)
	requireNoError(t, monitor.Close())
	project.runShell("test -e apps/api/.mcp.json")
}
