package e2e

import (
	"bytes"
	"encoding/base64"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice/sluice/e2e/lab"
)

var testLab *lab.Lab

func TestMain(m *testing.M) {
	testLab = lab.Enter()
	os.Exit(m.Run())
}

// newUser makes a user whose project is an empty Git repository.
func newUser(t *testing.T) lab.User {
	t.Helper()
	home, err := os.MkdirTemp("/home", "user")
	if err != nil {
		t.Fatal(err)
	}
	u, err := createTestUser(home)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func createTestUser(home string) (lab.User, error) {
	u, err := testLab.AddUser(home)
	if err != nil {
		return u, err
	}
	return u, u.Command("sh", "-ec", `
		git config --global user.name Dev; git config --global user.email dev@example.test; git config --global init.defaultBranch main
		git init -q; mkdir -p ~/.ssh; echo secret-key >~/.ssh/id_ed25519`).Run()
}

type commandResult struct {
	status         int
	stdout, stderr string
}

func runCommand(t *testing.T, cmd *exec.Cmd) commandResult {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return commandResult{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// waitUntil waits until condition holds, and reports false after a timeout.
func waitUntil(condition func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// TestScripts runs testdata/AREA/*.txtar, except for the areas of TestTools, TestRealAgents and TestCloud.
func TestScripts(t *testing.T) {
	entries, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !entry.IsDir() || slices.Contains([]string{"tools", "real-agents", "claude-code", "cloud-cluster"}, entry.Name()) {
			continue
		}
		t.Run(entry.Name(), func(t *testing.T) {
			t.Parallel()
			runScripts(t, filepath.Join("testdata", entry.Name()))
		})
	}
}

func TestTools(t *testing.T) { runScripts(t, "testdata/tools") }

// TestRealAgents runs each script with each agent.
func TestRealAgents(t *testing.T) {
	env := []string{"LIMIT=60", "SHELL=/bin/bash", "PATH=$PATH:$PEERS/bin"}
	for _, name := range []string{"claude", "codex", "gemini", "copilot", "opencode"} {
		t.Run(name, func(t *testing.T) {
			runScripts(t, "testdata/real-agents", append(env, "AGENT="+name)...)
		})
	}
	t.Run("claude-code", func(t *testing.T) { runScripts(t, "testdata/claude-code", env...) })
}

// TestToolsWithCurrentGit runs the Git scripts with conda-forge's Git. TestScripts runs them with the system's.
func TestToolsWithCurrentGit(t *testing.T) {
	binDir := filepath.Join(lab.CondaPrefix, "bin")
	if _, err := os.Stat(filepath.Join(binDir, "git")); err != nil {
		t.Fatal(err)
	}
	// This Git has its own CA bundle, which lacks the lab's CA.
	runScripts(t, "testdata/git", "PATH="+binDir+":$PATH", "GIT_SSL_CAINFO="+lab.CA+".pem")
}

// containsToken looks for the token plain, and in base64 at each alignment.
func containsToken(text string) bool {
	for skip := range 3 {
		if strings.Contains(text, lab.Token) ||
			strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(lab.Token[skip:skip+18]))) {
			return true
		}
	}
	return false
}

// scriptState is what a script's commands share.
type scriptState struct {
	user        lab.User
	status      int
	listTraffic func() []lab.TrafficRecord
}

type stateKey struct{}

func getScriptState(ts *testscript.TestScript) *scriptState {
	return ts.Value(stateKey{}).(*scriptState)
}

type scriptCommand = func(ts *testscript.TestScript, neg bool, args []string)

// newProgramCommand returns a command that runs prefix and its arguments, for at most $LIMIT seconds.
func newProgramCommand(asUser bool, prefix ...string) scriptCommand {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		s := getScriptState(ts)
		args = slices.Concat(prefix, args)
		if id := strconv.Itoa(s.user.ID); asUser {
			args = append([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}, args...)
		}
		// What a failed step leaves in the background would hold its output open.
		const bounded = `timeout -k1 "$LIMIT" "$@" & wait $!; status=$?; kill -9 -$! 2>/dev/null; exit $status`
		err := ts.Exec("sh", append([]string{"-c", bounded, "step"}, args...)...)
		s.status = 0
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			s.status = exit.ExitCode()
		} else {
			ts.Check(err)
		}
		if (s.status != 0) != neg {
			ts.Fatalf("unexpected status %d", s.status)
		}
	}
}

// runScripts runs each script as a user of its own, in that user's project. File
// names in a script's archive start at the home directory. The commands are:
//
//	sluice ARG...   run sluice as the user
//	sh TEXT         run bash as the user
//	root TEXT       run bash as root
//	status N        check the last exit status
//	no-token        check that neither the last output nor the log has the lab's token
//	received TEXT   check that a server or the resolver received TEXT; with !, after a sentinel has arrived
//
// Each NAME=VALUE pair of extraEnv is expanded and added to the environment.
func runScripts(t *testing.T, dir string, extraEnv ...string) {
	runExtendedScripts(t, dir, scriptExtension{}, extraEnv...)
}

// scriptExtension is what one test adds to runScripts.
type scriptExtension struct {
	// setUp runs before each script, after its user has been created.
	setUp    func(*testscript.Env, lab.User) error
	commands map[string]scriptCommand
}

func runExtendedScripts(t *testing.T, dir string, extension scriptExtension, extraEnv ...string) {
	homes := filepath.Join("/home", filepath.Base(dir)) // scripts in different areas may have the same name
	if len(extraEnv) > 0 {
		homes += "-" + filepath.Base(t.Name())
	}
	if err := os.MkdirAll(homes, 0o755); err != nil {
		t.Fatal(err)
	}
	params := testscript.Params{
		Dir: dir, WorkdirRoot: homes, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			u, err := createTestUser(env.WorkDir)
			env.Vars = append(
				u.Environ(),
				"PEERS="+lab.Peers,
				"CONDA_BIN="+lab.CondaPrefix+"/bin",
				"LIMIT=30",
				"BACKEND=local",
				"LAB_TOKEN="+lab.Token,
				"WORK="+u.Home,
				"UID="+strconv.Itoa(u.ID),
			)
			for _, pair := range extraEnv {
				env.Vars = append(env.Vars, os.Expand(pair, env.Getenv))
			}
			env.Cd = filepath.Join(u.Home, "project")
			env.Values[stateKey{}] = &scriptState{user: u, listTraffic: testLab.CaptureTraffic()}
			if err != nil || extension.setUp == nil {
				return err
			}
			return extension.setUp(env, u)
		},
		Cmds: map[string]scriptCommand{
			"sluice": newProgramCommand(true, "sluice"),
			"sh":     newProgramCommand(true, "bash", "-ec"),
			"root":   newProgramCommand(false, "bash", "-ec"),
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := strconv.Itoa(getScriptState(ts).status); got != args[0] {
					ts.Fatalf("got status %s, expected %s", got, args[0])
				}
			},
			"no-token": func(ts *testscript.TestScript, _ bool, _ []string) {
				log, _ := os.ReadFile(ts.Getenv("HOME") + "/.local/state/sluice/log.jsonl")
				if text := ts.ReadFile("stdout") + ts.ReadFile("stderr") + string(log); containsToken(text) {
					ts.Fatalf("the output or the log contains the real token")
				}
			},
			"received": func(ts *testscript.TestScript, neg bool, args []string) {
				wasReceived := func() bool {
					return slices.ContainsFunc(getScriptState(ts).listTraffic(), func(record lab.TrafficRecord) bool {
						return strings.Contains(record.Text, args[0])
					})
				}
				if neg {
					ts.Check(testLab.AwaitSentinel())
				}
				if (neg && wasReceived()) || (!neg && !waitUntil(wasReceived)) {
					ts.Fatalf("received %q: got %t, expected %t", args[0], neg, !neg)
				}
			},
		},
	}
	maps.Copy(params.Cmds, extension.commands)
	testscript.Run(t, params)
}
