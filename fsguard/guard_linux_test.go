package fsguard_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/fsguard/internal/testproject"
	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
)

func TestMain(m *testing.M) {
	testproject.EnterNamespaces()
	os.Exit(m.Run())
}

func expectText(t *testing.T, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

// waitForFile is shell text that blocks until the file $1 exists.
const waitForFile = "wait_for() { until test -e $1; do sleep 0.01; done; }\n"

func TestMountsAgreeWithThePathDecision(t *testing.T) {
	directories := strings.Fields("project/a project/a/b project/c data data/a data/a/b")
	project := testproject.New(t, "cd; for d in "+strings.Join(directories, " ")+"; do mkdir -p $d; echo x >$d/f; done")
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		options := &project.Options
		lists := []*[]string{&options.ReadWrite, &options.ReadOnly, &options.Deny}
		for _, list := range lists {
			*list = nil
		}
		for range 4 {
			list := lists[random.IntN(len(lists))]
			*list = append(*list, "~/"+directories[random.IntN(len(directories))])
		}
		files := project.Resolve("sh")
		script := ""
		expected := ""
		for _, directory := range directories {
			path := filepath.Join(project.Home, directory, "f")
			script += fmt.Sprintf("echo %s $(grep -q x %[2]s && echo true || echo false)", directory, path)
			script += fmt.Sprintf(" $(echo x >>%s && echo true || echo false)\n", path)
			expected += fmt.Sprintln(
				directory,
				files.Paths.Level(path) >= pathrule.ReadOnly,
				files.Paths.Level(path) == pathrule.ReadWrite,
			)
		}
		if actual := project.Run("exec 2>/dev/null\n" + script); actual != expected {
			t.Fatalf("rules %+v: got read and write access\n%sexpected\n%s", *options, actual, expected)
		}
	}
}

func TestStubLastsUntilItsLastUserEnds(t *testing.T) {
	project := testproject.New(t, "")
	project.Options.Deny = []string{".env", "keys/private/"}
	first := project.Start(waitForFile + "wait_for go; ! echo planted 2>/dev/null >.env; echo allowed >other")
	expectText(t, project.Run("git status --short"), "")
	expectText(t, project.RunOnHost("ls -A; touch go"), ".env\n.git\nkeys\n")
	first.Wait()
	expectText(t, project.RunOnHost("git status --short --ignored; ls -A"), "?? go\n?? other\n.git\ngo\nother\n")
}

func TestMountsAreRestoredAfterTheHostReplacesTheirFiles(t *testing.T) {
	project := testproject.New(t, "echo secret >denied; echo text >read-only")
	project.Options.Deny = []string{"denied", "missing"}
	project.Options.ReadOnly = []string{"read-only"}
	command := project.Start(waitForFile + `wait_for go
		for name in denied read-only missing; do until grep -q "project/$name " /proc/self/mounts; do sleep 0.01; done; done
		exec 2>/dev/null; cat denied || echo denied; echo >>read-only || cat read-only`)
	project.RunOnHost("for name in denied read-only; do echo new >new; mv new $name; done; rm missing; touch go")
	expectText(t, command.Wait(), "denied\nnew\n")
}

func TestProtectInRunningMakesOneFileReadOnly(t *testing.T) {
	project := testproject.New(t, "touch events other")
	command := project.Start(waitForFile + "wait_for go; for f in events other; do echo 2>/dev/null >$f || echo $f; done")
	testproject.RequireNoError(t, mount.ProtectInRunning(project.Options.Dir+"/events"))
	project.RunOnHost("touch go")
	expectText(t, command.Wait(), "events\n")
}

func TestTmpAndCachesArePrivateAndPersistent(t *testing.T) {
	project := testproject.New(t, "touch package.json; mkdir -p ~/.npm; echo host >~/.npm/entry")
	expectText(t, project.Run("cat ~/.npm/entry; echo private | tee ~/.npm/entry >/tmp/sluice-file"), "host\n")
	expectText(t, project.Run("cat ~/.npm/entry /tmp/sluice-file"), "private\nprivate\n")
	expectText(t, project.RunOnHost("cat ~/.npm/entry; test ! -e /tmp/sluice-file"), "host\n")
}

func TestUnshareHardLinksProtectsTheStore(t *testing.T) {
	project := testproject.New(t, "mkdir node_modules; echo store >~/store; ln ~/store node_modules/file")
	err := fsguard.UnshareHardLinks(t.Context(), project.LoadPolicy().Host, project.Resolve("sh"), nil)
	testproject.RequireNoError(t, err)
	project.Run("echo changed >>node_modules/file")
	expectText(t, project.RunOnHost("cat ~/store node_modules/file"), "store\nstore\nchanged\n")
}

func TestRecreateNoFollowReplacesASymlink(t *testing.T) {
	project := testproject.New(t, "echo kept >target; ln -s target events; ln -s . alias")
	file, err := fsguard.RecreateNoFollow(project.Options.Dir + "/events")
	testproject.RequireNoError(t, err)
	defer file.Close()
	expectText(t, project.RunOnHost("cat target events"), "kept\n")
	if _, err := fsguard.RecreateNoFollow(project.Options.Dir + "/alias/events"); err == nil {
		t.Error("got no error for a path through a symlink")
	}
}

func TestStageWritesAndRemovesTheProfile(t *testing.T) {
	project := testproject.New(t, "")
	loaded := project.LoadPolicy()
	loaded.Host.System = hostenv.Darwin
	files, err := loaded.Resolve(policy.Command{Args: []string{"sh"}})
	testproject.RequireNoError(t, err)
	staged, err := fsguard.Stage(loaded.Host, files, "(version 1)")
	testproject.RequireNoError(t, err)
	expectText(t, project.RunOnHost("cat "+staged.Profile), "(version 1)")
	testproject.RequireNoError(t, staged.Close())
	project.RunOnHost("test ! -e " + staged.Profile)
}
