// Package policytest builds home directories and Git repositories for tests, and resolves policies in them.
package policytest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
)

// Home is a temporary home directory that contains the working directory "project".
type Home struct {
	// Dir is free of symlinks.
	Dir     string
	Options policy.Options
	// System, if set, replaces the name of the host's operating system.
	System string

	t testing.TB
}

// NewHome creates a home directory with files, whose keys are relative paths.
func NewHome(t testing.TB, files map[string]string) *Home {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	RequireNoError(t, err)
	home := &Home{Dir: dir, t: t}
	home.Options = policy.Options{Dir: home.Path("project"), Environ: []string{"HOME=" + dir}}
	RequireNoError(t, os.Mkdir(home.Options.Dir, 0o755))
	for name, content := range files {
		home.WriteFile(name, content)
	}
	return home
}

// RequireNoError ends the test if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("expected no error, got: %v", err)
	}
}

// Path returns the absolute path of name, which is relative to the home directory.
func (h *Home) Path(name string) string { return filepath.Join(h.Dir, name) }

// WriteFile creates an executable file and its parent directories.
func (h *Home) WriteFile(name, content string) {
	h.t.Helper()
	RequireNoError(h.t, os.MkdirAll(filepath.Dir(h.Path(name)), 0o755))
	RequireNoError(h.t, os.WriteFile(h.Path(name), []byte(content), 0o755))
}

// WriteSettings creates the user's settings file.
func (h *Home) WriteSettings(content string) {
	h.t.Helper()
	h.WriteFile(".config/sluice/settings.json", content)
}

// CreateSymlink creates the symlink name to the absolute path of target.
func (h *Home) CreateSymlink(name, target string) {
	h.t.Helper()
	RequireNoError(h.t, os.MkdirAll(filepath.Dir(h.Path(name)), 0o755))
	RequireNoError(h.t, os.Symlink(h.Path(target), h.Path(name)))
}

// AddEnv adds NAME=VALUE pairs to the environment from which the policy is loaded.
func (h *Home) AddEnv(pairs ...string) { h.Options.Environ = append(h.Options.Environ, pairs...) }

// RunGit runs the host's Git in directory, without the host's configuration, and returns its output.
func (h *Home) RunGit(directory string, args ...string) string {
	h.t.Helper()
	options := []string{"-c", "user.name=Test", "-c", "user.email=test@example.test", "-c", "protocol.file.allow=always"}
	cmd := exec.CommandContext(h.t.Context(), "git", slices.Concat(options, args)...)
	cmd.Dir = h.Path(directory)
	cmd.Env = []string{"HOME=" + h.Dir, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return string(output)
}

// InitRepository creates a repository with one commit in directory.
func (h *Home) InitRepository(directory string) {
	h.t.Helper()
	h.RunGit(".", "init", "--quiet", directory)
	h.RunGit(directory, "commit", "--quiet", "--allow-empty", "--message=initial")
}

// Load loads the policy for h.Options.
func (h *Home) Load() *policy.Policy {
	h.t.Helper()
	located, err := policy.Locate(h.Options)
	RequireNoError(h.t, err)
	host := located.Host
	host.TmpDir = "/no-such-tmp" // the home directory is in the real one, which a sandbox replaces
	host.ManagedDir = h.Path(".managed")
	if h.System != "" {
		host.System = h.System
	}
	loaded, err := located.LoadWithoutRoutes()
	RequireNoError(h.t, err)
	return loaded
}

// Resolve loads the policy and resolves it for the command args.
func (h *Home) Resolve(args ...string) *policy.Resolved {
	h.t.Helper()
	resolved, err := h.Load().Resolve(policy.Command{Args: args})
	RequireNoError(h.t, err)
	return resolved
}

// RecordRun stores the state markers that a run with the read/write grants names would leave.
func (h *Home) RecordRun(names ...string) {
	h.t.Helper()
	earlier := *h
	earlier.Options.ReadWrite = nil
	for _, name := range names {
		earlier.Options.ReadWrite = append(earlier.Options.ReadWrite, h.Path(name))
	}
	for _, marker := range earlier.Resolve().ListMarkers() {
		RequireNoError(h.t, marker.Set())
	}
}

// BuildEnv returns the command's environment by variable name.
func (h *Home) BuildEnv(resolved *policy.Resolved) map[string]string {
	h.t.Helper()
	variables := map[string]string{}
	for _, pair := range h.Load().BuildEnv(resolved).List() {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return variables
}

// FindGrant returns the grant that covers name, or the zero value.
func (h *Home) FindGrant(resolved *policy.Resolved, name string) pathrule.Rule {
	_, grant, _ := resolved.Paths.Lookup(h.Path(name))
	if grant == nil {
		return pathrule.Rule{}
	}
	return *grant
}

// AssertLevels checks the decision for each path in expected. A quarantined path counts as read-only.
func (h *Home) AssertLevels(resolved *policy.Resolved, expected map[string]pathrule.Level) {
	h.t.Helper()
	for name, expectedLevel := range expected {
		decision := resolved.Decide(h.Path(name), pathrule.ReadWrite)
		if decision.Level != expectedLevel {
			h.t.Errorf("%s is %s (%s), expected %s", name, decision.Level, decision.Reason, expectedLevel)
		}
	}
}

// AssertContains checks that text contains each expected substring.
func AssertContains(t testing.TB, text string, expected ...string) {
	t.Helper()
	for _, substring := range expected {
		if !strings.Contains(text, substring) {
			t.Errorf("expected %q in:\n%s", substring, text)
		}
	}
}

// AssertOmits checks that text does not contain substring.
func AssertOmits(t testing.TB, text, substring string) {
	t.Helper()
	if strings.Contains(text, substring) {
		t.Errorf("expected no %q in:\n%s", substring, text)
	}
}
