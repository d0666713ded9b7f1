//go:build unix

package seatbelt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
)

const setupScript = `git init -q project; echo secret >secret; echo secret >project/.env; touch project/package.json
git config --global include.path more; git config -f more user.name Dev
git config --global url.https://me:hunter2@a.test/.insteadOf x:
echo //a.test/:_authToken=hunter2 >.npmrc
printf '#!/bin/sh\ngrep -q "deny default" "$2" && shift 2 && exec "$@"' >stub; chmod +x stub`

// testSandbox is a backend whose policy allows one HTTP server, at $ORIGIN. On Linux a stub replaces
// sandbox-exec and enforces nothing, so only the proxy, the environment and the quarantine are tested there.
type testSandbox struct {
	*Backend
	t       *testing.T
	homeDir string
}

func newTestSandbox(t *testing.T, modifiers ...func(*policy.Options)) *testSandbox {
	t.Helper()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "served\n")
	}))
	t.Cleanup(origin.Close)
	options := backendtest.NewOptions(t)
	homeDir := filepath.Dir(options.Dir)
	setup := exec.Command("sh", "-ec", setupScript)
	setup.Dir = homeDir
	setup.Env = options.Environ
	setup.Stderr = t.Output()
	backendtest.RequireNoError(t, setup.Run())
	address := origin.Listener.Addr().String()
	options.Environ = append(options.Environ, "ORIGIN="+address)
	options.AllowLocal = []string{address}
	options.Deny = []string{".env"}
	for _, modifyOptions := range modifiers {
		modifyOptions(&options)
	}
	p, err := policy.Load(options)
	backendtest.RequireNoError(t, err)
	program := SystemProgram
	if runtime.GOOS != hostenv.Darwin {
		program = filepath.Join(homeDir, "stub")
		p.Host.System = hostenv.Darwin
	}
	s := &testSandbox{Backend: New(backendtest.NewConfig(t, p), program), t: t, homeDir: homeDir}
	t.Cleanup(func() {
		backendtest.RequireNoError(t, s.Close(context.Background(), backend.CloseGrace))
		if remaining := s.listStagedDirs(); remaining != nil {
			t.Errorf("staged directories after Close = %q, expected none", remaining)
		}
	})
	return s
}

func (s *testSandbox) runScript(script string) (string, error) {
	s.t.Helper()
	spec := &backend.Spec{Args: []string{"/bin/bash", "-c", script}, Policy: s.config.GetPolicy()}
	var err error
	spec.Files, err = spec.Policy.Resolve(policy.Command{Args: spec.Args})
	backendtest.RequireNoError(s.t, err)
	output, status, err := backendtest.RunCommand(s.t, s.Backend, spec)
	if status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	return output, err
}

func (s *testSandbox) listStagedDirs() []string {
	dirs, _ := filepath.Glob(s.homeDir + "/Library/Caches/sluice/projects/*/run-*")
	return dirs
}

func (s *testSandbox) hasProjectFile(name string) bool {
	_, err := os.Stat(filepath.Join(s.homeDir, "project", name))
	return err == nil
}

func TestCommandsUseTheProxyAndPrivateDirectories(t *testing.T) {
	type testCase struct{ script, expected string }
	cases := []testCase{
		{`curl -s http://$ORIGIN; curl -sp http://$ORIGIN`, "served\nserved\n"},
		{`curl -s http://localhost:1 | grep -o "run with --allow-local [^,]*"`, "run with --allow-local localhost:1\n"},
		{`curl -s -x ${HTTP_PROXY#*@} -o /dev/null -w %{http_code} http://$ORIGIN`, "407"},
		{`printf 'GET / HTTP/1.0\r\n\r\n' | sluice-connect ${ORIGIN/:/ } | tail -1`, "served\n"},
		{`git config user.name; git config core.sshCommand | grep -c ProxyCommand`, "Dev\n1\n"},
		{`git config -l | grep -c hunter2; grep -o sluice_placeholder $npm_config_userconfig`, "0\nsluice_placeholder\n"},
		{`for d in $(mktemp -d) $(mktemp -d -t x) $npm_config_cache; do
			touch $d/f && [[ $d = $HOME/Library/Caches/sluice/* ]] && echo private; done`, "private\nprivate\nprivate\n"},
		{`echo $JAVA_TOOL_OPTIONS | grep -c "https.proxyPort=${HTTPS_PROXY##*:}"`, "1\n"},
	}
	if runtime.GOOS == hostenv.Darwin {
		cases = append(cases,
			testCase{`echo ok >f && cat f; cat ~/secret .env .ENV ~/.npmrc; touch ~/new .git/hooks/x && echo wrote
				open -a Calculator && echo opened; true`, "ok\n"},
			testCase{`curl -s --noproxy '*' http://$ORIGIN
				python3 -c 'import socket; socket.socket().bind(("127.0.0.1", 0)); print("bound")'; true`, "served\n"},
		)
	}
	s := newTestSandbox(t)
	for _, c := range cases {
		if output, err := s.runScript(c.script); output != c.expected || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", c.script, output, err, c.expected)
		}
	}
}

func TestProtectedFileIsQuarantined(t *testing.T) {
	s := newTestSandbox(t)
	_, err := s.runScript("touch control .mcp.json")
	backendtest.RequireNoError(t, err)
	if !s.hasProjectFile("control") || s.hasProjectFile(".mcp.json") {
		t.Error("expected control to remain and .mcp.json to be quarantined")
	}
}

func TestStartFailsUnlessTheProfileIsApplied(t *testing.T) {
	s := newTestSandbox(t)
	s.program = "/usr/bin/false"
	if _, err := s.runScript("touch ran"); err == nil || s.hasProjectFile("ran") {
		t.Errorf("got %v, expected an error and no file", err)
	}
	s.program = filepath.Join(s.homeDir, "missing")
	if _, err := s.runScript("true"); !errors.Is(err, backend.ErrUnavailable) {
		t.Errorf("got %v without sandbox-exec, expected ErrUnavailable", err)
	}
}

func TestStagedDirectoriesAreBounded(t *testing.T) {
	s := newTestSandbox(t)
	for range maxFinishedCommands + 4 {
		_, err := s.runScript("true")
		backendtest.RequireNoError(t, err)
	}
	if count := len(s.listStagedDirs()); count != maxFinishedCommands+1 {
		t.Errorf("got %d staged directories, expected %d", count, maxFinishedCommands+1)
	}
}
