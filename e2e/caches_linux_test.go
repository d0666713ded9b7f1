package e2e

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/launcher"
)

const cacheFixture = `touch package.json; mkdir -p ../.npm/replaced ../.npm/merged; cd ../.npm
	for name in deleted kept replaced/old merged/lower; do echo host >$name; done; ln -s kept retargeted`

func TestFileMethodsReadCacheAsCommandsDo(t *testing.T) {
	t.Parallel()
	session, _ := openSession(t, launcher.Config{}, cacheFixture)
	_, err := runShell(session, `set -e; cd ~/.npm; rm -r deleted replaced; mkdir replaced
		echo private >merged/upper; ln -s merged linked; ln -sf merged/upper retargeted`)
	requireNoError(t, err)

	contents := map[string]string{"kept": "host\n", "linked/lower": "host\n", "retargeted": "private\n"}
	for name, expected := range contents {
		content, err := session.ReadFile("../.npm/" + name)
		if err != nil || string(content) != expected {
			t.Errorf("ReadFile(%s) = %q, %v; expected %q", name, content, err, expected)
		}
	}
	for _, name := range []string{"deleted", "replaced/old"} {
		content, err := session.ReadFile("../.npm/" + name)
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("ReadFile(%s) = %q, %v; expected ErrNotExist", name, content, err)
		}
	}
	for _, directory := range []string{"../.npm", "../.npm/replaced", "../.npm/merged"} {
		expected, err := runShell(session, "ls -A "+directory)
		requireNoError(t, err)
		entries, err := session.ReadDir(directory)
		requireNoError(t, err)
		var listing strings.Builder
		for _, entry := range entries {
			listing.WriteString(entry.Name() + "\n")
		}
		if listing.String() != expected {
			t.Errorf("ReadDir(%s) = %q; expected %q", directory, listing.String(), expected)
		}
	}
}

func TestFileMethodsWriteCacheOfRunningCommand(t *testing.T) {
	t.Parallel()
	session, home := openSession(t, launcher.Config{}, cacheFixture+"; mkfifo ../project/ready ../project/written")
	requireNoError(t, session.WriteFile("../.npm/early", []byte("early\n")))

	var output strings.Builder
	command := session.Command(t.Context(), "bash", "-ec", `cat ~/.npm/early ~/.npm/kept; rm ~/.npm/deleted
		test ! -e ~/.npm/new/file; echo >ready; read <written; cd ~/.npm; cat kept deleted new/file`)
	command.Stdout = &output
	requireNoError(t, command.Start())
	_, err := os.ReadFile(home + "/project/ready")
	requireNoError(t, err)
	for _, name := range []string{"kept", "deleted", "new/file"} {
		requireNoError(t, session.WriteFile("../.npm/"+name, []byte(name+"\n")))
	}
	requireNoError(t, os.WriteFile(home+"/project/written", []byte("\n"), 0))
	requireNoError(t, command.Wait())

	const expected = "early\nhost\nkept\ndeleted\nnew/file\n"
	if output.String() != expected {
		t.Errorf("the command read %q; expected %q", output.String(), expected)
	}
	content, err := os.ReadFile(home + "/.npm/kept")
	if err != nil || string(content) != "host\n" {
		t.Errorf("the host's cache has %q, %v", content, err)
	}
}
