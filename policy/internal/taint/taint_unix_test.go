//go:build unix

package taint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

func requireNoError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatalf("expected no error, got: %v", err)
	}
}

// newTestChecker creates a home directory whose subdirectories each contain the script "tool". "writable" has
// a read/write grant, and "earlier" had one in an earlier run. "~" in environ stands for the home directory.
func newTestChecker(t *testing.T, script string, environ ...string) (*Checker, string) {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	for _, name := range []string{"project", "writable", "earlier", "lowered", "trusted"} {
		directory := filepath.Join(home, name)
		requireNoError(t, os.Mkdir(directory, 0o755), os.WriteFile(directory+"/tool", []byte("#!/bin/sh\n"+script), 0o755))
	}
	requireNoError(t, os.Symlink("../trusted/tool", home+"/writable/outward"), os.Symlink("tool", home+"/writable/inward"))
	for index, pair := range environ {
		environ[index] = strings.ReplaceAll(pair, "~", home)
	}
	host, err := hostenv.New(home+"/project", append(environ, "HOME="+home))
	requireNoError(t, err)
	requireNoError(t, host.WritableMarker(home+"/earlier").Set())
	builder := pathrule.NewBuilder()
	builder.AddGrant(&pathrule.Rule{Path: home + "/writable", Level: pathrule.ReadWrite})
	builder.AddGrant(&pathrule.Rule{Path: home + "/lowered", Level: pathrule.ReadOnly, Tainted: true})
	builder.AddGrant(&pathrule.Rule{Path: home + "/trusted", Level: pathrule.ReadOnly})
	return NewChecker(host, builder.Build(), home+"/project"), home
}

func TestIsTrustedPath(t *testing.T) {
	uncached, home := newTestChecker(t, "")
	for _, checker := range []*Checker{uncached, uncached.WithCache(pathutil.StatCache{})} {
		for name, expected := range map[string]bool{
			"trusted/tool": true, "writable/tool": false, "earlier/tool": false, "lowered/tool": false,
			"project/tool": false, "writable/outward": false,
		} {
			if actual := checker.IsTrustedPath(filepath.Join(home, name)); actual != expected {
				t.Errorf("IsTrustedPath(%s) = %t, expected %t", name, actual, expected)
			}
		}
	}
}

func TestReadConfigRejectsSymlinkOutOfWritableDirectory(t *testing.T) {
	checker, home := newTestChecker(t, "")
	for name, expected := range map[string]bool{
		"trusted/tool": true, "writable/inward": true, "writable/outward": false, "missing": false,
	} {
		if isRead := checker.ReadConfig(filepath.Join(home, name)) != nil; isRead != expected {
			t.Errorf("ReadConfig(%s) returned content: %t, expected %t", name, isRead, expected)
		}
	}
}

func TestFindExecutableSkipsTaintedAndRelativeDirectories(t *testing.T) {
	checker, home := newTestChecker(t, "", "PATH=.:~/writable:~/earlier:~/trusted")
	t.Chdir(home + "/trusted")
	if actual := checker.FindExecutable("tool"); actual != home+"/trusted/tool" {
		t.Errorf("got %q, expected the trusted tool", actual)
	}
	requireNoError(t, os.Chmod(home+"/trusted/tool", 0o644))
	if actual := checker.FindExecutable("tool"); actual != "" {
		t.Errorf("got %q, expected no executable", actual)
	}
}

func TestRunHelperRemovesTaintedVariables(t *testing.T) {
	checker, home := newTestChecker(t, `read line; echo "$line|$1|$PWD|$PATH|$PYTHONPATH|$GOPATH|$GIT_DIR"`,
		"PATH=~/writable:~/trusted", "PYTHONPATH=~/writable", "GOPATH=~/trusted", "GIT_DIR=~/trusted")
	output, err := checker.RunHelper(t.Context(), "input\n", "tool", "argument")
	requireNoError(t, err)
	const expected = "input|argument|/|~/trusted||~/trusted|\n"
	if actual := strings.ReplaceAll(output, home, "~"); actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestRunHelperErrors(t *testing.T) {
	checker, _ := newTestChecker(t, "echo first >&2; echo second >&2; exit 1", "PATH=~/trusted")
	for name, expected := range map[string]string{"tool": "has none: first", "missing": "outside the sandbox's reach"} {
		if _, err := checker.RunHelper(t.Context(), "", name); err == nil || !strings.HasSuffix(err.Error(), expected) {
			t.Errorf("%s: got %v, expected an error that ends in %q", name, err, expected)
		}
	}
}
