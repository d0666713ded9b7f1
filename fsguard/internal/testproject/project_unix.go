//go:build unix

package testproject

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy"
)

// Project is a Git repository in a temporary home directory.
type Project struct {
	T       *testing.T
	Home    string
	Options policy.Options

	mu       sync.Mutex
	findings []quarantine.Finding
}

// RequireNoError ends the test if err is not nil.
func RequireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// New creates a project and runs script in it. The home directory is outside /tmp, which is private in a sandbox.
func New(t *testing.T, script string) *Project {
	t.Helper()
	parent, err := filepath.EvalSymlinks("/var/tmp")
	RequireNoError(t, err)
	home, err := os.MkdirTemp(parent, "sluice-test")
	RequireNoError(t, err)
	t.Cleanup(func() { RequireNoError(t, os.RemoveAll(home)) })
	environ := []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	p := &Project{T: t, Home: home, Options: policy.Options{Dir: home + "/project", Environ: environ}}
	RequireNoError(t, os.Mkdir(p.Options.Dir, 0o755))
	p.RunOnHost("git config --global user.name Dev; git config --global user.email dev@example.test\n" +
		"git init -q -b main\n" + script)
	return p
}

// RunOnHost runs script without a sandbox, and returns its output.
func (p *Project) RunOnHost(script string) string {
	p.T.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = p.Options.Dir
	cmd.Env = p.Options.Environ
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.T.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// LoadPolicy reads the project's settings.
func (p *Project) LoadPolicy() *policy.Policy {
	p.T.Helper()
	loaded, err := policy.Load(p.Options)
	RequireNoError(p.T, err)
	return loaded
}

// Resolve returns the policy of a command with args.
func (p *Project) Resolve(args ...string) *policy.Resolved {
	p.T.Helper()
	files, err := p.LoadPolicy().Resolve(policy.Command{Args: args})
	RequireNoError(p.T, err)
	return files
}

// NewReporter collects findings for TakeQuarantinedPaths, and fails the test on an error.
func (p *Project) NewReporter() quarantine.Reporter {
	return quarantine.Reporter{
		OnFinding: func(finding quarantine.Finding) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.findings = append(p.findings, finding)
		},
		OnError: func(err error) { p.T.Error(err) },
	}
}

// TakeQuarantinedPaths returns the project-relative paths reported since the last call, sorted and space-separated.
func (p *Project) TakeQuarantinedPaths() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var paths []string
	for _, finding := range p.findings {
		paths = append(paths, strings.TrimPrefix(finding.Path, p.Options.Dir+"/"))
	}
	p.findings = nil
	slices.Sort(paths)
	return strings.Join(slices.Compact(paths), " ")
}
