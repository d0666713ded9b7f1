package view_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/fsguard/internal/testproject"
	"github.com/sluice/sluice/fsguard/view"
)

func TestMain(m *testing.M) {
	testproject.EnterNamespaces()
	os.Exit(m.Run())
}

func openView(project *testproject.Project) *view.View {
	opened, err := view.Open(project.LoadPolicy().Host, project.Resolve("sh"))
	testproject.RequireNoError(project.T, err)
	opened.UseOverlays(testproject.HandleOverlayRequest)
	project.T.Cleanup(opened.Close)
	return opened
}

// readPath returns the content of a file, or the names in a directory.
func readPath(opened *view.View, path string) (string, error) {
	file, err := opened.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		content, readErr := io.ReadAll(file)
		return string(content), errors.Join(err, readErr)
	}
	entries, err := file.(fs.ReadDirFile).ReadDir(0)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " "), err
}

func TestOpenShowsWhatACommandSees(t *testing.T) {
	project := testproject.New(t, `touch package.json; echo text >file; echo secret | tee denied >~/hidden
		ln -s denied link; mkdir -p ~/.npm/replaced; touch ~/.npm/replaced/old`)
	project.Options.Deny = []string{"denied"}
	project.Run("rm -r ~/.npm/replaced; mkdir ~/.npm/replaced; echo private | tee ~/.npm/replaced/new >/tmp/file")
	opened := openView(project)
	for _, test := range []struct {
		path, expected string
		expectedErr    error
	}{
		{path: "file", expected: "text\n"},
		{path: "/tmp/file", expected: "private\n"},
		{path: "../.npm/replaced", expected: "new"},
		{path: "..", expected: ".cache .gitconfig .npm project"},
		{path: "../.npm/replaced/old", expectedErr: fs.ErrNotExist},
		{path: "denied", expectedErr: fs.ErrPermission},
		{path: "link", expectedErr: fs.ErrPermission},
		{path: "../hidden", expectedErr: fs.ErrPermission},
	} {
		content, err := readPath(opened, test.path)
		if content != test.expected || !errors.Is(err, test.expectedErr) {
			t.Errorf("%s: got %q and error %v, expected %q and %v", test.path, content, err, test.expected, test.expectedErr)
		}
	}
}

func TestReplace(t *testing.T) {
	project := testproject.New(t, `echo old | tee script linked shared >read-only; chmod 755 script
		ln linked second-name; ln shared ~/outside; mkdir directory`)
	project.Options.ReadOnly = []string{"read-only"}
	opened := openView(project)
	writeNew := func(io.Reader) ([]byte, error) { return []byte("new\n"), nil }
	for path, expectsSuccess := range map[string]bool{
		"script": true, "linked": true, "missing/file": true,
		"shared": false, "read-only": false, "directory": false, ".mcp.json": false, "/dev/shm/file": false,
	} {
		if err := opened.Replace(path, project.Home, writeNew); (err == nil) != expectsSuccess {
			t.Errorf("%s: got error %v, expected success to be %t", path, err, expectsSuccess)
		}
	}
	const expected = "new\nnew\nnew\nold\nold\n"
	output := project.RunOnHost("test -x script; cat script second-name missing/file ~/outside read-only")
	if output != expected {
		t.Errorf("got %q, expected %q", output, expected)
	}
}
