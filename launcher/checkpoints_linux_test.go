package launcher

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// modelOperations are shell commands. $a and $b are random paths, and $n is a number that no other command has.
var modelOperations = []string{
	`mkdir -p "$(dirname "$a")"; echo $n >"$a"`,
	`echo $n >>"$a"`,
	`printf '\0%s' $n >"$a"`,
	`rm -rf "$a"`,
	`rm -rf "$a"; mkdir -p "$a"`,
	`rm -rf "$a"; ln -s "$b" "$a"`,
	`mv "$a" "$b"`,
	`chmod 7$((n % 8))0 "$a"`,
	`git add -A`,
	`git add -A; git commit -qm $n`,
	`git stash -qu`,
	`git stash drop -q`,
	`git checkout -qb branch$n`,
	`git reset -q --hard HEAD~`,
	`git clean -qfdx`,
	`git reflog expire --expire=now --all; git gc -q --prune=now`,
}

var modelPaths = []string{"a", "b c", ".env", "d", "d/e", "d/f", "d/f/g", "h/\xff"}

// projectModel runs random commands in a project. Its oracle is a plain listing of the files.
type projectModel struct {
	t            *testing.T
	random       *rand.Rand
	session      *Session
	dir          string
	commandCount int
}

// listFiles maps each path to its mode and the digest of its content, apart from what sluice itself maintains.
func (m *projectModel) listFiles() map[string]string {
	files := map[string]string{}
	requireNoError(m.t, filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, m.dir)
		if err != nil || name == "/.git/info/exclude" {
			return err
		}
		if name == "/.git/sluice" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		requireNoError(m.t, err)
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		files[name] = fmt.Sprintf("%s %s %x", info.Mode(), target, sha256.Sum256(content))
		return err
	}))
	return files
}

func (m *projectModel) expectFiles(stage string, expected map[string]string) {
	m.t.Helper()
	actual := m.listFiles()
	all := maps.Clone(actual)
	maps.Copy(all, expected)
	for name := range all {
		if actual[name] != expected[name] {
			m.t.Fatalf("%s: %q is %q, expected %q", stage, name, actual[name], expected[name])
		}
	}
}

func (m *projectModel) runOutside(script string) {
	m.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = m.dir
	cmd.Env = []string{"HOME=" + filepath.Dir(m.dir), "PATH=/usr/bin:/bin"}
	if output, err := cmd.CombinedOutput(); err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// runInside runs a few operations, in the session or in a sandbox of their own. They may fail.
func (m *projectModel) runInside() int64 {
	var script strings.Builder
	for range 1 + m.random.IntN(4) {
		m.commandCount++
		first := modelPaths[m.random.IntN(len(modelPaths))]
		second := modelPaths[m.random.IntN(len(modelPaths))]
		operation := modelOperations[m.random.IntN(len(modelOperations))]
		fmt.Fprintf(&script, "a='%s' b='%s' n=%d; %s\n", first, second, m.commandCount, operation)
	}
	m.t.Log(script.String())
	cmd := m.session.Command(m.t.Context(), "bash", "-c", script.String()+"true")
	if m.random.IntN(2) == 0 {
		cmd = Command(m.t.Context(), "bash", cmd.Args[1:]...)
		cmd.Config = m.session.config
	}
	requireNoError(m.t, cmd.Run())
	return cmd.RunNumber()
}

func (m *projectModel) undoRuns(first, last int64) int64 {
	m.t.Helper()
	result, err := m.session.History().Undo(m.t.Context(), RunSelection{First: first, Last: last}, UndoOptions{})
	requireNoError(m.t, err)
	if len(result.Conflicts) > 0 {
		m.t.Fatalf("undo of %d..%d has the conflicts %v, expected none", first, last, result.Conflicts)
	}
	return result.RunID
}

func TestUndoMatchesModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := &projectModel{t: t, random: rand.New(rand.NewPCG(seed, 17))}
			m.session, m.dir = openTestSession(t, Config{})
			m.runOutside(`git config --global user.name Dev; git config --global user.email dev@example.test
				git init -q; mkdir d; echo a >a; echo e >d/e; echo KEY=1 >.env; printf '.env\n' >.gitignore
				git add -A; git commit -qm first; echo edited >>a`)
			for round := range 6 {
				m.checkRound(round)
			}
		})
	}
}

// checkRound undoes some runs while keeping a later edit, and then perhaps undoes that undo.
func (m *projectModel) checkRound(round int) {
	before := m.listFiles()
	first := m.runInside()
	last := first
	for range m.random.IntN(3) {
		last = m.runInside()
	}
	outsideName := fmt.Sprint("outside", round)
	m.runOutside("echo mine >" + outsideName)
	after := m.listFiles()
	before["/"+outsideName] = after["/"+outsideName]
	undoNumber := m.undoRuns(first, last)
	m.expectFiles("after the undo", before)
	if undoNumber != 0 && m.random.IntN(3) > 0 {
		m.undoRuns(undoNumber, undoNumber)
		m.expectFiles("after undoing the undo", after)
	}
	m.runOutside("git fsck --no-dangling")
}
