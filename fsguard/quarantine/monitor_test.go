//go:build unix

package quarantine

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/policy"
)

// testProject is a Git repository whose commands run without a sandbox, so only the monitor protects it.
type testProject struct {
	t        *testing.T
	options  policy.Options
	findings []Finding
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestProject(t *testing.T, script string) *testProject {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	environ := []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	project := &testProject{t: t, options: policy.Options{Dir: home + "/project", Environ: environ}}
	requireNoError(t, os.Mkdir(project.options.Dir, 0o755))
	project.runShell(
		"git config --global user.name Dev; git config --global user.email dev@example.test; git init -q\n" + script,
	)
	return project
}

func (p *testProject) runShell(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.options.Dir
	cmd.Env = p.options.Environ
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func (p *testProject) loadPolicy() *policy.Policy {
	loaded, err := policy.Load(p.options)
	requireNoError(p.t, err)
	return loaded
}

func (p *testProject) newReporter() Reporter {
	return Reporter{
		OnFinding: func(finding Finding) { p.findings = append(p.findings, finding) },
		OnError:   func(err error) { p.t.Error(err) },
	}
}

func (p *testProject) startMonitor() *Monitor {
	p.t.Helper()
	loaded := p.loadPolicy()
	files, err := loaded.Resolve(policy.Command{Args: []string{"git"}})
	requireNoError(p.t, err)
	monitor, err := Start(loaded.Host, files, p.newReporter())
	requireNoError(p.t, err)
	requireNoError(p.t, monitor.RecordBaseline())
	return monitor
}

func (p *testProject) listRecords() []*Record {
	records, err := List(p.loadPolicy().Host, p.options.Dir)
	requireNoError(p.t, err)
	return records
}

const listFiles = `find . -name .git -prune -o ! -type d -print | sort | while read -r f; do
	echo "$f $(test -x "$f" && echo executable) $(cat "$f")"; done`

// Closing restores the earlier state, and applying every record gives the state that the command left.
func TestRandomChangesAreRevertedAndCanBeApplied(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	paths := []string{".mcp.json", ".vscode/tasks.json", ".claude/hooks/a", ".claude/hooks/b/c", ".gemini/settings.json"}
	generateScript := func() string {
		script := ""
		for range 6 {
			operations := []string{
				"mkdir -p $(dirname %[1]s); echo %[2]d >>%[1]s",
				"mkdir -p $(dirname %[1]s); echo %[2]d >new; mv new %[1]s",
				"rm -f %[1]s # %[2]d",
				"test ! -e %[1]s || chmod +x %[1]s # %[2]d",
			}
			operation := operations[random.IntN(len(operations))]
			script += fmt.Sprintf(operation, paths[random.IntN(len(paths))], random.Int()) + "\n"
		}
		return script
	}
	for range 15 {
		project := newTestProject(t, generateScript())
		before := project.runShell(listFiles)
		monitor := project.startMonitor()
		script := generateScript()
		after := project.runShell(script + listFiles)
		requireNoError(t, monitor.Close())
		if got := project.runShell(listFiles); got != before {
			t.Fatalf("after\n%sgot\n%sexpected\n%s", script, got, before)
		}
		_, err := Apply(project.loadPolicy(), project.listRecords())
		requireNoError(t, err)
		if got := project.runShell(listFiles); got != after || len(project.listRecords()) > 0 {
			t.Fatalf("after applying\n%sgot\n%sexpected\n%s", script, got, after)
		}
	}
}

func TestRunThatStartsDuringAChangeDoesNotRestoreIt(t *testing.T) {
	project := newTestProject(t, "echo original >.mcp.json")
	first := project.startMonitor()
	project.runShell("echo planted >.mcp.json")
	second := project.startMonitor()
	requireNoError(t, first.Close())
	project.runShell("echo planted >.mcp.json")
	requireNoError(t, second.Close())
	if got := project.runShell("cat .mcp.json"); got != "original\n" || len(project.listRecords()) != 1 {
		t.Errorf("got %q and %d records, expected the original and one record", got, len(project.listRecords()))
	}
}

func TestRecoverKeepsChangesMadeLongAfterTheKill(t *testing.T) {
	for heartbeatAge, expectedCount := range map[time.Duration]int{0: 1, 2 * heartbeatSlack: 0} {
		project := newTestProject(t, "")
		monitor := project.startMonitor()
		project.runShell("echo changed >.mcp.json")
		requireNoError(t, os.Chtimes(monitor.journal.path, time.Time{}, time.Now().Add(-heartbeatAge)))
		requireNoError(t, Recover(project.loadPolicy(), project.newReporter()))
		if len(project.findings) != 0 {
			t.Fatal("a run that holds its lock was recovered")
		}
		monitor.journal.release()
		requireNoError(t, Recover(project.loadPolicy(), project.newReporter()))
		if len(project.findings) != expectedCount || len(listJournals(monitor.host)) != 0 {
			t.Errorf(
				"heartbeat age %s: got findings %v, expected %d and no journal",
				heartbeatAge,
				project.findings,
				expectedCount,
			)
		}
	}
}

func TestOversizedDirectoryStopsLaunchOrIsSetAside(t *testing.T) {
	project := newTestProject(t, "")
	monitor := project.startMonitor()
	project.runShell("mkdir .codex; for n in 1 2 3 4 5; do truncate -s 15M .codex/$n; done")
	requireNoError(t, monitor.Close())
	project.runShell("mv .codex.*" + setAsideSuffix + " .codex")

	loaded := project.loadPolicy()
	files, err := loaded.Resolve(policy.Command{Args: []string{"git"}})
	requireNoError(t, err)
	monitor, err = Start(loaded.Host, files, project.newReporter())
	requireNoError(t, err)
	if err := monitor.RecordBaseline(); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got error %v, expected one that names the limit", err)
	}
	requireNoError(t, monitor.Close())
	project.runShell("test -e .codex/1")
}

func TestRecordOfAnotherVersionIsReportedAndKept(t *testing.T) {
	project := newTestProject(t, "")
	host := project.loadPolicy().Host
	record := &Record{Path: project.options.Dir + "/caf\xe9"}
	requireNoError(t, saveRecord(host, record))
	if got := project.listRecords(); len(got) != 1 || got[0].Path != record.Path {
		t.Fatalf("got records %v, expected one for %q", got, record.Path)
	}
	data, err := os.ReadFile(record.findStoredPath(host))
	requireNoError(t, err)
	data[3] = 2 * (formatVersion + 1) // gob's encoding of the first integer
	requireNoError(t, os.WriteFile(record.findStoredPath(host), data, 0o600))
	if _, err := List(host, project.options.Dir); err == nil || !strings.Contains(err.Error(), "version is 2") {
		t.Errorf("got error %v, expected one that names the version", err)
	}
}

func TestFilterRebaseTodo(t *testing.T) {
	before := Entry{Type: RegularFile, Content: []byte("exec make\n")}
	for line, isKept := range map[string]bool{
		"pick 1234 x\n": true, "edit 1234\n": true, "e 1234\n": true, "# exec x\n": true, "exec make\n": true,
		"exec x\n": false, "x x\n": false, " \texec\tx\r\n": false, "exec make; x": false,
	} {
		result := filterRebaseTodo(change{before: before, after: before.withContent([]byte(line))})
		if got := bytes.Equal(result.keep.Content, []byte(line)); got != isKept {
			t.Errorf("%q: kept is %t, expected %t", line, got, isKept)
		}
	}
}

func TestResolveDirectPath(t *testing.T) {
	base := newTestProject(t, "mkdir real; ln -s real link").options.Dir
	direct := []string{"real/x", "../project/real", "..", base + "/missing"}
	for _, path := range append(direct, "", "link/x", "real/../real", base+"/../project", "/proc/self/cwd") {
		if _, got := resolveDirectPath(base, path); got != slices.Contains(direct, path) {
			t.Errorf("resolveDirectPath(%q) reports %t, expected the opposite", path, got)
		}
	}
}
