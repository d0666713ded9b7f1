//go:build unix

package quarantine

import (
	"crypto/sha256"
	"io/fs"
	"path/filepath"
	"testing"
)

func TestCoverageFollowsTheScopeOfARun(t *testing.T) {
	p := newTestProject(t, `git config core.hooksPath tools/hooks
		mkdir -p tools/hooks src/tools/hooks
		printf accepted >tools/hooks/pre-push`)
	monitor := p.startMonitor()
	p.runShell("git init -q nested; git init -q --bare bare")
	coverage := LoadCoverage(monitor.host)
	for _, test := range []struct {
		name, content string
		mode          fs.FileMode
		expected      bool
	}{
		{name: "tools/hooks/pre-commit", expected: true},
		{name: "Tools/Hooks/pre-commit", expected: true},
		{name: "tools", mode: fs.ModeSymlink, expected: true},
		{name: "tools/hooks/pre-push", content: "planted", expected: true},
		{name: "tools/hooks/pre-push", content: "accepted", mode: 0o755, expected: true},
		{name: "tools/hooks/pre-push", content: "accepted", mode: 0o644},
		{name: "nested/tools/hooks/pre-commit", expected: true},
		{name: "nested/.git/hooks/pre-commit", expected: true},
		{name: "bare/config", expected: true},
		{name: "src/.git", expected: true},
		{name: "src/.VSCode/Tasks.json", expected: true},
		{name: "src/tools/hooks/use_state.ts"},
		{name: "src/config"},
		{name: ".git/refs/remotes/origin/main"},
		{name: "../outside/.mcp.json"},
	} {
		path := filepath.Join(p.options.Dir, test.name)
		if actual := coverage.IsUnchecked(path, test.mode, sha256.Sum256([]byte(test.content))); actual != test.expected {
			t.Errorf("%+v: got %t", test, actual)
		}
	}
	requireNoError(t, monitor.Close())
	if LoadCoverage(monitor.host).IsUnchecked(p.options.Dir+"/tools/hooks/pre-commit", 0, sha256.Sum256(nil)) {
		t.Error("a path is unchecked after the run has finished")
	}
}
