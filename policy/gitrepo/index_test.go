package gitrepo

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readTestIndex(t *testing.T, workTree string, format ObjectFormat) *Index {
	t.Helper()
	readFile := func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(workTree, ".git", name)) }
	content, err := readFile(IndexFile)
	if err != nil {
		t.Fatal(err)
	}
	index, err := DecodeIndex(content, format, readFile)
	if err != nil {
		t.Fatal(err)
	}
	for size := range min(len(content), 300) {
		_, _ = DecodeIndex(content[:size:size], format, readFile) // must not panic
	}
	return index
}

func writeTestIndex(t *testing.T, workTree string, index *Index) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(workTree, ".git", IndexFile), index.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestMarksRoundTripThroughGit(t *testing.T) {
	paths := []string{"secret", "own"}
	for _, format := range []ObjectFormat{SHA1, SHA256} {
		for _, option := range []string{"--index-version 2", "--index-version 4", "--split-index"} {
			workTree := t.TempDir()
			runShell(t, workTree, "git init -q --object-format="+string(format)+`
				git config splitIndex.maxPercentChange 100
				mkdir secret; touch secret/key secrets own $(seq 200) `+strings.Repeat("n", 200)+`
				git add .; git commit -qm one; git update-index `+option+`
				echo changed | tee 7 150 added >intended
				git add 7 150 added; git add -N intended; git rm -q 8 99; git update-index --assume-unchanged own`)
			original := readTestIndex(t, workTree, format)
			expected := runShell(t, workTree, "git ls-files -v --stage")

			writeTestIndex(t, workTree, original.MarkSkipped(paths))
			marked := runShell(t, workTree, "git fsck --no-dangling; git ls-files -v --stage | grep '^[a-zS] ' | cut -f2")
			if marked != "own\nsecret/key\n" {
				t.Errorf("%s %s: the marked entries are %q", format, option, marked)
			}
			writeTestIndex(t, workTree, readTestIndex(t, workTree, format).RestoreMarks(paths, original))
			if actual := runShell(t, workTree, "git ls-files -v --stage"); actual != expected {
				t.Errorf("%s %s: the entries are\n%s\nexpected\n%s", format, option, actual, expected)
			}
		}
	}
}

func TestMergeIndexesKeepsBothChanges(t *testing.T) {
	workTree := t.TempDir()
	runShell(t, workTree, "git init -q; touch both kept ours theirs; git add .; git commit -qm one")
	base := readTestIndex(t, workTree, SHA1)
	runShell(t, workTree, "echo theirs | tee both >b; git add .; git rm -q theirs")
	theirs := readTestIndex(t, workTree, SHA1)
	runShell(t, workTree, "git reset -q --hard; echo ours | tee both >a; git add .; git rm -q ours")
	ours := readTestIndex(t, workTree, SHA1)

	writeTestIndex(t, workTree, MergeIndexes(base, ours, theirs))
	actual := runShell(t, workTree, "git ls-tree --name-only $(git write-tree); git show :both")
	if expected := "a\nb\nboth\nkept\nours\n"; actual != expected {
		t.Errorf("the merged tree and the content of both are %q, expected %q", actual, expected)
	}
}
