package filesync

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
)

// fixture is a project and a session, with real sandboxes on both sides.
type fixture struct {
	project string
	client  *Client
	server  *Server
	// wrapStream may replace the client's end of each stream.
	wrapStream func(net.Conn) io.ReadWriteCloser
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	directory := t.TempDir()
	f := &fixture{project: filepath.Join(directory, "project")}
	f.server = &Server{Root: filepath.Join(directory, "session"), StateDir: filepath.Join(directory, "state")}
	home := filepath.Join(directory, "home")
	for _, name := range []string{f.project, f.server.Root, home} {
		requireNoError(t, os.Mkdir(name, 0o700))
	}
	environ := []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	f.server.GetSession = sync.OnceValues(func() (*launcher.Session, error) {
		session, err := launcher.Open(launcher.Config{Options: policy.Options{Dir: f.server.Root, Environ: environ}})
		if err == nil {
			t.Cleanup(func() { _ = session.Close() })
		}
		return session, err
	})
	f.client = &Client{
		Config:    launcher.Config{Options: policy.Options{Dir: f.project, Environ: environ}},
		SessionID: "test",
	}
	f.client.OpenStream = func(ctx context.Context) (io.ReadWriteCloser, error) {
		clientEnd, serverEnd := net.Pipe()
		go func() {
			_ = f.server.Serve(ctx, serverEnd) // the client receives the error
			serverEnd.Close()
		}()
		if f.wrapStream != nil {
			return f.wrapStream(clientEnd), nil
		}
		return clientEnd, nil
	}
	return f
}

func (f *fixture) push(t *testing.T) *Result {
	t.Helper()
	result, err := f.client.Push(t.Context(), PushOptions{})
	requireNoError(t, err)
	return result
}

func (f *fixture) pull(t *testing.T) *Result {
	t.Helper()
	result, err := f.client.Pull(t.Context(), PullOptions{})
	requireNoError(t, err)
	return result
}

func runShell(t *testing.T, directory, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = directory
	command.Env = []string{
		"PATH=/usr/bin:/bin", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.test",
	}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// readFiles maps each file under directory to its content, preceded by "x:" if it is executable or "l:" for a symlink.
func readFiles(t *testing.T, directory string) map[string]string {
	t.Helper()
	files := map[string]string{}
	requireNoError(t, fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(directory, name)); err == nil {
			files[name] = "l:" + target
			return nil
		}
		content, err := os.ReadFile(filepath.Join(directory, name))
		files[name] = string(content)
		if info, err := entry.Info(); err == nil && info.Mode()&0o100 != 0 {
			files[name] = "x:" + files[name]
		}
		return err
	}))
	return files
}
