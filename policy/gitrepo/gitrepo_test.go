package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func runShell(t *testing.T, directory, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = directory
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + directory,
		"EMAIL=dev@example.test",
		"GIT_AUTHOR_NAME=Dev",
		"GIT_COMMITTER_NAME=Dev",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

func TestIndexAgreesWithGit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, format := range []ObjectFormat{SHA1, SHA256} {
		for _, option := range []string{"--index-version 2", "--index-version 3", "--index-version 4", "--split-index"} {
			directory := t.TempDir()
			script := "git init -q --object-format=" + string(format) + "; touch added; git add -N added\n"
			var expected []string
			for index := range 20 {
				name := fmt.Sprintf("%s/%d", strings.Repeat("d", 1+random.IntN(200)), index)
				mode := "100644"
				if random.IntN(3) == 0 {
					mode = "160000"
					expected = append(expected, name)
				}
				id := strings.Repeat("1", 2*format.hashSize())
				script += fmt.Sprintf("git update-index --add --cacheinfo %s,%s,%s\n", mode, id, name)
			}
			runShell(t, directory, script+"git update-index "+option)
			got, err := ListGitlinks(directory+"/.git", format)
			slices.Sort(got)
			slices.Sort(expected)
			got = slices.Compact(got)
			if err != nil || !slices.Equal(got, expected) {
				t.Errorf("%s %s: got gitlinks %q and error %v, expected %q", format, option, got, err, expected)
			}
		}
	}
}

func FuzzParseIndex(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + strings.Repeat("\x00", 62) + "\x80\x01a\x00"))
	f.Fuzz(func(t *testing.T, content []byte) {
		entryCount := 0
		_ = parseIndex(content, SHA1, func([]byte, uint32) { entryCount++ })
		if entryCount > len(content)/statDataSize {
			t.Errorf("got %d entries from %d bytes", entryCount, len(content))
		}
	})
}

func TestScanAndLayout(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	runShell(t, root, `git init -q top; git -C top commit -q --allow-empty -m one; git init -q --bare a/b/bare
		git init -q node_modules/x/hidden; ln -s top link; git -C top worktree add -q ../linked
		git init -q main; git -C main -c protocol.file.allow=always submodule -q add ../top libs/sub`)
	join := func(names ...string) []string {
		for index, name := range names {
			names[index] = filepath.Join(root, name)
		}
		return names
	}
	topLevel := join("linked", "main", "top")
	if got := ListTopLevel(root); !slices.Equal(got, topLevel) {
		t.Errorf("ListTopLevel: got %q, expected %q", got, topLevel)
	}
	if got := FindCommonDir(FindGitDir(root + "/linked")); got != root+"/top/.git" {
		t.Errorf("got the common directory %q, expected that of top", got)
	}
	modules, err := ListModuleDirs(root + "/main/.git")
	if expected := join("main/.git/modules/libs/sub"); err != nil || !slices.Equal(modules, expected) {
		t.Errorf("got modules %q and error %v, expected %q", modules, err, expected)
	}
}
