package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/e2e/lab"
	"github.com/sluice/sluice/policy"

	"github.com/sluice/sluice/launcher"
)

// openSession opens a session in a new project of root's, after running setup there.
func openSession(t *testing.T, config launcher.Config, setup string) (*launcher.Session, string) {
	t.Helper()
	home, err := os.MkdirTemp("/home", "root")
	requireNoError(t, errors.Join(err, os.Mkdir(home+"/project", 0o755)))
	config.Dir = home + "/project"
	config.Environ = []string{"HOME=" + home, "PATH=" + lab.Path}
	cmd := exec.Command("sh", "-ec", "git init -q; "+setup)
	cmd.Dir = config.Dir
	cmd.Env = config.Environ
	requireNoError(t, cmd.Run())
	s, err := launcher.Open(config)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, s.Close()) })
	return s, home
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runShell(s *launcher.Session, text string) (string, error) {
	out, err := s.Command(context.Background(), "bash", "-c", text).Output()
	return string(out), err
}

func TestSessionSharesAndEnds(t *testing.T) {
	t.Parallel()
	s, home := openSession(t, launcher.Config{}, "mkdir -p sub ../other ../.npm; touch package.json")
	_, err := runShell(
		s,
		`(while :; do printf 'HTTP/1.0 200 OK\r\n\r\nserved' | nc -lN 3000 >/dev/null; done &) ; echo kept >/tmp/x; sleep 31415 & :`,
	)
	requireNoError(t, err)
	if out, _ := runShell(s, "cat /tmp/x; curl -s --retry 9 --retry-all-errors localhost:3000"); out != "kept\nserved" {
		t.Errorf("the next command got %q", out)
	}
	if !waitUntil(func() bool {
		resp, err := s.Client().Get("http://localhost:3000/")
		return err == nil && resp.Body.Close() == nil
	}) {
		t.Error("the client does not reach the session's server")
	}

	// Concurrent commands write one cache.
	var commands sync.WaitGroup
	for worker := range 6 {
		commands.Go(func() {
			for i := range 50 {
				if _, err := runShell(s, fmt.Sprintf("echo >~/.npm/f%d-%d", worker, i)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	commands.Wait()
	if !waitUntil(func() bool { out, _ := runShell(s, "ls ~/.npm | wc -l"); return out == "300\n" }) {
		t.Error("the cache lost writes")
	}

	for dir, expected := range map[string]bool{"sub": true, "/usr": true, "../other": false} {
		cmd := s.Command(t.Context(), "pwd")
		cmd.Dir = dir
		if out, err := cmd.Output(); (err == nil) != expected || (expected && !strings.HasSuffix(string(out), dir+"\n")) {
			t.Errorf("in %s: %q, %v", dir, out, err)
		}
	}
	alive := func() bool { return exec.Command("pgrep", "-f", "^sleep 31415").Run() == nil }
	before := alive()
	requireNoError(t, s.Close())
	if _, err := runShell(s, ":"); !before || alive() || !errors.Is(err, launcher.ErrClosed) {
		t.Errorf("alive before Close: %t, after: %t; %v", before, alive(), err)
	}
	if _, err := os.Stat(home + "/project/.git/commondir"); err == nil {
		t.Error("a placeholder is left")
	}
}

func TestFileAccessAgreesWithCommands(t *testing.T) {
	t.Parallel()
	s, home := openSession(
		t,
		launcher.Config{Options: policy.Options{Deny: []string{".env", "missing"}, ReadOnly: []string{"../ro"}}},
		`mkdir -p ../ro ../.npm d/e; for f in .env f d/e/g ../secret ../ro/f ../.npm/f package.json; do echo $f >$f; done; chmod 750 f; mkfifo fifo
		ln -s ../secret out; ln -s d/e in; ln -s .env env; echo //a.test/:_authToken=hunter2 >../.npmrc`,
	)
	_, err := runShell(s, "echo private >/tmp/f; echo changed >~/.npm/g")
	requireNoError(t, err)
	for _, path := range strings.Fields("f .env env out in/g in/../../../secret ../ro/f ../secret /tmp/f ../.npmrc ../.npm/f ../.npm/g .git/hooks/x /etc/shadow /etc/hosts new") {
		expected, inside := runShell(s, "cat "+path)
		if got, err := s.ReadFile(path); (err == nil) != (inside == nil) || string(got) != expected {
			t.Errorf("reading %s: %q, %v; a command gets %q, %v", path, got, err, expected, inside)
		}
		err := s.WriteFile(path, []byte("written"))
		if got, inside := runShell(
			s,
			": >>"+path+" && cat "+path,
		); (err == nil) != (inside == nil) ||
			(err == nil && got != "written") {
			t.Errorf("writing %s: %v; a command gets %q, %v", path, err, got, inside)
		}
	}
	// A command's write to these is quarantined, or goes to a stub.
	for _, path := range []string{".git/config", ".git/commondir", ".mcp.json", policy.ProjectFile, "missing"} {
		if err := s.WriteFile(path, nil); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("writing %s: got %v, expected a denial", path, err)
		}
	}
	if data, _ := os.ReadFile(home + "/.npm/f"); string(data) != "../.npm/f\n" {
		t.Errorf("the host's cache has %q", data)
	}
	if info, err := s.Stat("f"); err != nil || info.Mode() != 0o750 {
		t.Errorf("the mode is not kept: %v, %v", info, err)
	}
	if _, err := s.ReadFile("fifo"); err == nil {
		t.Error("a FIFO was read")
	}
	requireNoError(t, s.WriteFile("d/made/deep", nil))
	requireNoError(t, fstest.TestFS(s.FS("d"), "e/g", "made/deep"))
	if entries, err := fs.ReadDir(
		s.FS(".."),
		".",
	); err != nil ||
		fmt.Sprint(entries) != "[d .cache/ d .npm/ - .npmrc d project/ d ro/]" {
		t.Errorf("the home directory has %v, %v", entries, err)
	}
}

func TestFileAccessAgainstSwappedLinks(t *testing.T) {
	t.Parallel()
	s, home := openSession(
		t,
		launcher.Config{},
		"mkdir ../secrets real; echo secret >../secrets/f; echo plain >real/f; ln -s ../secrets link",
	)
	_, err := runShell(
		s,
		`perl -e 'while (1) { for $n ("real", "link") { rename $n, "swapped"; select undef, undef, undef, 0.0002; rename "swapped", $n } }' >/dev/null 2>&1 &`,
	)
	requireNoError(t, err)
	var reads, denials int
	for i := 0; i < 20_000 && (i < 500 || reads == 0 || denials == 0); i++ {
		data, err := s.ReadFile("swapped/f")
		if string(data) == "secret\n" {
			t.Fatal("the secret was read")
		} else if err == nil {
			reads++
		} else if errors.As(err, new(*launcher.DeniedError)) {
			denials++
		}
		_ = s.EditFile("swapped/f", func([]byte) ([]byte, error) { return []byte("plain\n"), nil })
	}
	if data, _ := os.ReadFile(home + "/secrets/f"); string(data) != "secret\n" || reads == 0 || denials == 0 {
		t.Errorf("the secret is %q after %d reads and %d denials", data, reads, denials)
	}
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	bypass := launcher.No
	s, home := openSession(t, launcher.Config{
		Options: policy.Options{BlockHosts: []string{"blocked.example.test"}},
		ApproveConnection: func(_ context.Context, e launcher.Event) launcher.Answer {
			asked.Add(1)
			word, _, _ := strings.Cut(e.Destination.Name, ".")
			answers := map[string]launcher.Answer{
				"once": launcher.Once, "session": launcher.ForSession, "always": launcher.Always,
				"blocked": launcher.Always, "localhost": launcher.ForSession,
			}
			return answers[word]
		},
		ApproveBypass: func(context.Context, []string) launcher.Answer { return bypass },
	}, "sluice config add allowedHosts listed.example.test")
	saved := func() string {
		data, _ := os.ReadFile(filepath.Join(home, ".config/sluice/settings.json"))
		return string(data)
	}
	before := saved()
	for _, c := range []struct {
		host      string
		questions int32
		allowed   bool
	}{
		{"once.example.test", 3, true}, {"session.example.test", 1, true}, {"no.example.test", 1, false}, {"blocked.example.test", 0, false},
		{"localhost", 1, true}, {"session.rebind.example.test", 2, true}, {"always.example.test", 1, true},
	} {
		asked.Store(0)
		address := c.host + ":8088"
		_, proxied := runShell(s, "probe reach connect "+address)
		_, captured := runShell(s, "probe reach direct "+address)
		resp, own := s.Client().Get("http://" + address + "/ok")
		if own == nil {
			_, own = io.ReadAll(resp.Body)
		}
		if (proxied == nil) != c.allowed || (captured == nil) != c.allowed || (own == nil) != c.allowed ||
			asked.Load() != c.questions {
			t.Errorf("%s: %v, %v, %v after %d questions", c.host, proxied, captured, own, asked.Load())
		}
		if (saved() != before) != (c.host == "always.example.test") {
			t.Errorf("%s: the settings are %s", c.host, saved())
		}
	}

	var got []string
	for _, step := range []struct {
		answer launcher.Answer
		ask    bool
	}{{launcher.No, true}, {launcher.Once, true}, {launcher.No, false}, {launcher.ForSession, true}, {launcher.No, false}} {
		cmd := s.Command(t.Context(), "sh", "-c", "printf %s ${SLUICE_SANDBOX:-outside}")
		bypass = step.answer
		cmd.Bypass = step.ask
		out, _ := cmd.Output()
		got = append(got, string(out))
	}
	s.Enable()
	if out, _ := runShell(s, "printf $SLUICE_SANDBOX"); strings.Join(got, ",")+out != ",outside,1,outside,outside1" {
		t.Errorf("ran %q, and then %q", got, out)
	}
}
