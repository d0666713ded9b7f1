package quarantine_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
)

func TestQuarantinedPathsAreDeniedWithAnExactFix(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/.vscode/tasks.json": ""})
	home.InitRepository("project")
	resolved := home.Resolve()
	options := home.Options
	for path, expected := range map[string]bool{
		"src/config": true, "hooks/pre-commit": true, ".vscode/launch.json": true, ".git/index": true,
		".mcp.json": false, ".vscode/tasks.json": false, ".claude/hooks/start": false, ".git/commondir": false,
		"new/.git/hooks/pre-commit": false, "new/.git": false, policy.ProjectFile: false,
	} {
		decision := resolved.Decide(path, pathrule.ReadWrite)
		if decision.Allowed != expected {
			t.Errorf("writing %s: allowed is %t, expected %t", path, decision.Allowed, expected)
		}
		home.Options = options.With(decision.Fix)
		if !home.Resolve().Decide(path, pathrule.ReadWrite).Allowed {
			t.Errorf("writing %s is denied with the fix %v, expected it to be allowed", path, decision.Fix)
		}
	}
}

func TestExistingFileIsMountedUnlessCommandCallsGit(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/.mcp.json": "", "project/.claude/settings.local.json": ""})
	home.InitRepository("project")
	for program, expected := range map[string]bool{"git": true, "make": false} {
		resolved := home.Resolve(program)
		if actual := resolved.IsQuarantined(home.Path("project/.mcp.json")); actual != expected {
			t.Errorf("%s: .mcp.json is writable subject to review: %t, expected %t", program, actual, expected)
		}
		if level := resolved.Paths.Level(home.Path("project/.claude/settings.local.json")); level != pathrule.ReadOnly {
			t.Errorf("%s: the personal file is %s, expected a read-only mount", program, level)
		}
	}
}

func TestScopeDescribesWritablePathsAndRepositories(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/.mcp.json": "", "project/docs/a": "", "project/.codex/a": ""})
	home.InitRepository("project")
	home.InitRepository("project/deep/nested")
	home.Options.ReadOnly = []string{"docs"}
	home.Options.ReadWrite = []string{".codex"}
	scope := home.Resolve().BuildQuarantineScope()
	for name, expected := range map[string]bool{
		"project/main.c": true, "project/.mcp.json": true, "project/docs/a": false, "outside": false,
	} {
		if actual := scope.IsWritable(home.Path(name)); actual != expected {
			t.Errorf("IsWritable(%s) = %t, expected %t", name, actual, expected)
		}
	}
	for name, expected := range map[string]bool{"project/.codex": true, "project/.gemini": false} {
		if actual := scope.IsExempt(home.Path(name+"/a"), home.Path(name)); actual != expected {
			t.Errorf("IsExempt(%s/a) = %t, expected %t", name, actual, expected)
		}
	}
	expected := []string{home.Path("project"), home.Path("project/deep/nested")}
	if !slices.Equal(scope.Repositories, expected) {
		t.Errorf("Repositories = %q, expected %q", scope.Repositories, expected)
	}
}

func TestGroupListOmitsGrantedAndInactiveFiles(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"project/.gemini/settings.json": ""})
	home.InitRepository("project")
	home.RunGit("project", "config", "core.hooksPath", "githooks")
	home.Options.ReadWrite = []string{".gemini"}
	paths := map[string][]string{}
	for _, group := range home.Resolve().ListAutoExecuted() {
		paths[group.Program] = group.Paths
	}
	for program, expected := range map[string][]string{
		"Codex":      {".codex", ".agents"},
		"Git":        {"githooks"},
		"sluice":     {policy.ProjectFile},
		"Gemini CLI": nil,
		"pre-commit": nil,
	} {
		if !slices.Equal(paths[program], expected) {
			t.Errorf("paths of %s = %q, expected %q", program, paths[program], expected)
		}
	}
}
