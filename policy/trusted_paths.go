package policy

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sluice/sluice/policy/internal/taint"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// FindExecutable returns the path of a program that sluice may run outside the sandbox, or "".
// It skips every location that a sandboxed command could have written.
func (r *Resolved) FindExecutable(name string) string { return r.ctx.Taint.FindExecutable(name) }

// FindExecutables is [Resolved.FindExecutable] for several programs, with one stat cache for all.
func (r *Resolved) FindExecutables(names ...string) []string {
	checker := r.ctx.Taint.WithCache(pathutil.StatCache{})
	var paths []string
	for _, name := range names {
		paths = append(paths, checker.FindExecutable(name))
	}
	return paths
}

// IsTrustedPath reports whether path is absolute, and no sandboxed command could have written it or a symlink on the
// way to it.
func (r *Resolved) IsTrustedPath(path string) bool { return r.ctx.Taint.IsTrustedPath(path) }

// newTaintChecker returns a checker that considers only the project and the writable grants of earlier runs.
func (p *Policy) newTaintChecker() *taint.Checker {
	return taint.NewChecker(p.Host, &pathrule.RuleSet{}, p.Project.Root)
}

// FindHelperExecutable returns the path of a program that is installed with sluice:
// beside the running executable, or else in a trusted directory on PATH.
func (p *Policy) FindHelperExecutable(name string) (string, error) {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	checker := p.newTaintChecker()
	if executable, err := os.Executable(); err == nil {
		executable = pathutil.Resolve(executable).Path
		path := filepath.Join(filepath.Dir(executable), name)
		// A command that can replace a file beside sluice can also replace sluice.
		isSluice := strings.HasPrefix(filepath.Base(executable), "sluice")
		if pathutil.Exists(path) && (isSluice || !checker.IsTainted(path)) {
			return path, nil
		}
	}
	if path := checker.FindExecutable(name); path != "" {
		return path, nil
	}
	return "", errors.New(name + " is not installed beside sluice or on PATH")
}

// ResolveOutputPath resolves the parent directories of a file that sluice will write.
// It rejects a symlink with which a sandboxed command could have redirected the write.
func (p *Policy) ResolveOutputPath(path string) (string, error) {
	directory, name := filepath.Split(p.Host.Abs(path, p.Host.Dir))
	checker := p.newTaintChecker()
	target := pathutil.Resolve(directory)
	for _, link := range target.Links {
		if checker.IsUntrustedSymlink(link, target.Path, nil) {
			return "", errors.New(link.Path + " is a link that a sandboxed command could have made")
		}
	}
	return filepath.Join(target.Path, name), target.Err
}
