package resolution

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// newTestContext creates a home directory that contains project/ and the file "config".
func newTestContext(t *testing.T, system string) *Context {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.Mkdir(home+"/project", 0o755), os.WriteFile(home+"/config", nil, 0o644))
	host, hostErr := hostenv.New(home+"/project", []string{"HOME=" + home})
	if err != nil || hostErr != nil {
		t.Fatal(err, hostErr)
	}
	host.System = system
	return NewContext(host, host.Dir)
}

func TestFinishDiscardsStatCache(t *testing.T) {
	ctx := newTestContext(t, "linux")
	path := ctx.Dir + "/new"
	ctx.Lstat(path)
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if ctx.Exists(path) {
		t.Error("expected the cached result before Finish")
	}
	ctx.Finish()
	if !ctx.Exists(path) {
		t.Error("expected the current result after Finish")
	}
}

func TestCloneDoesNotModifyOriginal(t *testing.T) {
	ctx := newTestContext(t, "linux")
	rules := ctx.Finish()
	clone := ctx.Clone()
	path := clone.AddGeneratedFile("bundle", "content")
	clone.Env.Set("BUNDLE", path)
	if clone.Paths.Level(path) != pathrule.ReadOnly || clone.Env.Get("BUNDLE") != path {
		t.Error("expected the file and the variable in the clone")
	}
	if rules.Level(path) != pathrule.Denied || ctx.Env.Get("BUNDLE") != "" {
		t.Error("expected neither the file nor the variable in the original")
	}
}

func TestGeneratedContentRequiresMounts(t *testing.T) {
	for system, expected := range map[string][2]string{"linux": {"granted", "replaced"}, hostenv.Darwin: {"", ""}} {
		ctx := newTestContext(t, system)
		path := filepath.Join(ctx.Host.Home, "config")
		ctx.GrantContent(path, "granted", settings.Source{})
		afterGrant := ctx.Paths.GetGrant(path).Content
		ctx.ReplaceFile(path, "replaced", settings.Source{})
		if actual := [2]string{afterGrant, ctx.Paths.GetGrant(path).Content}; actual != expected {
			t.Errorf("%s: contents are %q, expected %q", system, actual, expected)
		}
	}
}

func TestDiscoveredGrantsExcludeHomeAndProtectedPaths(t *testing.T) {
	ctx := newTestContext(t, "linux")
	ctx.GrantReadOnly(ctx.Host.Home, settings.Source{})
	ctx.GrantReadOnly(ctx.Dir, settings.Source{})
	ctx.Protect(ctx.Dir+"/secret", pathrule.Rule{Level: pathrule.Denied})
	for path, expected := range map[string]bool{"file": true, "secret": false, "../config": false} {
		if actual := ctx.Decide(path, pathrule.ReadOnly).Allowed; actual != expected {
			t.Errorf("%s: allowed=%t, expected %t", path, actual, expected)
		}
	}
}

func TestWarningsAreEscapedAndDeduplicated(t *testing.T) {
	ctx := newTestContext(t, "linux")
	ctx.AddNote("note %d", 1)
	ctx.AddWarning("a%s", "\n")
	ctx.AddWarning("a%s", "\n")
	expected := []string{"note 1", `a\n`}
	if !slices.Equal(ctx.Notes, expected) || !slices.Equal(ctx.Warnings, expected[1:]) {
		t.Errorf("got notes %q and warnings %q, expected %q and %q", ctx.Notes, ctx.Warnings, expected, expected[1:])
	}
}
