package checkpoint

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/policy/hostenv"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type testProject struct {
	*Store
	t *testing.T
}

func newTestProject(t *testing.T) testProject {
	root := t.TempDir()
	host, err := hostenv.New(root, []string{"HOME=" + t.TempDir()})
	requireNoError(t, err)
	store := Open(host, host.Dir)
	t.Cleanup(store.Close)
	return testProject{Store: store, t: t}
}

func (p testProject) writeFile(name, content string) {
	requireNoError(p.t, os.WriteFile(filepath.Join(p.root, name), []byte(content), 0o644))
}

func (p testProject) expectContent(name, expected string) {
	p.t.Helper()
	if content, err := os.ReadFile(filepath.Join(p.root, name)); string(content) != expected {
		p.t.Errorf("%s has %q (%v), expected %q", name, content, err, expected)
	}
}

func (p testProject) recordWrite(name, content string) Selection {
	recording, err := p.Begin(p.t.Context(), Spec{Program: "test"})
	requireNoError(p.t, err)
	p.writeFile(name, content)
	recording.Release()
	outcome, err := recording.End(p.t.Context())
	requireNoError(p.t, err)
	return Selection{First: outcome.RunID, Last: outcome.RunID}
}

func (p testProject) undoRuns(selection Selection) error {
	_, err := p.Undo(p.t.Context(), selection, UndoOptions{})
	return err
}

// listFilesWith returns the store's files that contain text.
func (p testProject) listFilesWith(text string) (paths []string) {
	requireNoError(p.t, filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestParseRuns(t *testing.T) {
	for text, expected := range map[string]string{"": "0", "7": "7", "5..7": "5..7", "5..": "5..0"} {
		if selection, err := ParseRuns(text); err != nil || selection.FormatRuns() != expected {
			t.Errorf("ParseRuns(%q) = %v, %v; expected %s", text, selection, err, expected)
		}
	}
	for _, text := range []string{"0", "-1", "..3", "7..5", "1..x", "1 2", "src"} {
		if _, err := ParseRuns(text); err == nil {
			t.Errorf("ParseRuns(%q) succeeded, expected an error", text)
		}
	}
}

func TestWritesWithinOneClockTickAreRecorded(t *testing.T) {
	p := newTestProject(t)
	for version := range 200 {
		p.writeFile("a", fmt.Sprintf("host %03d", version))
		requireNoError(t, p.undoRuns(p.recordWrite("a", fmt.Sprintf("test %03d", version))))
		p.expectContent("a", fmt.Sprintf("host %03d", version))
	}
}

func TestCollectionDropsOldRunsAndTheirContent(t *testing.T) {
	for name, limits := range map[string]struct {
		keepsAllAges bool
		maxBytes     int64
	}{"by age": {maxBytes: MaxHistoryBytes}, "by size": {keepsAllAges: true, maxBytes: 1}} {
		t.Run(name, func(t *testing.T) {
			p := newTestProject(t)
			p.writeFile("a", "first version")
			expired := p.recordWrite("a", "second version")
			oldest := time.Now()
			if limits.keepsAllAges {
				oldest = time.Time{}
			}
			kept := p.recordWrite("a", "third version")
			requireNoError(t, p.withLock(t.Context(), func() error { return p.collect(oldest, limits.maxBytes) }))
			if paths := p.listFilesWith("first version"); paths != nil {
				t.Errorf("%v still have the expired content", paths)
			}
			if err := p.undoRuns(expired); err == nil {
				t.Error("the undo of an expired run succeeded, expected an error")
			}
			requireNoError(t, p.undoRuns(kept))
			p.expectContent("a", "second version")
		})
	}
}

func TestDamagedContentIsNotRestored(t *testing.T) {
	p := newTestProject(t)
	p.writeFile("a", "original")
	selection := p.recordWrite("a", "changed")
	for _, path := range p.listFilesWith("original") {
		requireNoError(t, os.Remove(path))
		requireNoError(t, os.WriteFile(path, []byte("damaged!"), 0o600))
	}
	if err := p.undoRuns(selection); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("the error is %v, expected one about damage", err)
	}
	p.expectContent("a", "changed")
}

func TestConcurrentStoresStayValid(t *testing.T) {
	const writerCount = 6
	p := newTestProject(t)
	var writers sync.WaitGroup
	for index := range writerCount {
		p.writeFile(fmt.Sprint(index), "original")
	}
	for index := range writerCount {
		writers.Go(func() {
			own := testProject{Store: Open(p.host, p.root), t: t}
			defer own.Close()
			for version := range 20 {
				own.recordWrite(fmt.Sprint(index), fmt.Sprint("version ", version))
			}
		})
	}
	writers.Wait()
	requireNoError(t, p.undoRuns(Selection{First: 1}))
	for index := range writerCount {
		p.expectContent(fmt.Sprint(index), "original")
	}
}

func TestClearDeletesContentAndKeepsNumbers(t *testing.T) {
	p := newTestProject(t)
	for index := range 200 { // enough for a pack
		p.writeFile(fmt.Sprint(index), fmt.Sprint("secret ", index))
	}
	p.recordWrite("a", "")
	if p.listFilesWith("secret") == nil {
		t.Fatal("no file of the store has the content")
	}
	requireNoError(t, p.Clear(t.Context()))
	if paths := p.listFilesWith("secret"); paths != nil {
		t.Errorf("%v still have the content", paths)
	}
	selection := p.recordWrite("7", "changed")
	if selection.First != 2 {
		t.Errorf("the next run is %d, expected 2", selection.First)
	}
	requireNoError(t, p.undoRuns(selection))
	p.expectContent("7", "secret 7")
}
