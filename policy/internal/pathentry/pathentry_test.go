package pathentry

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

var (
	userSource    = settings.Source{Origin: settings.FromUser, Name: "settings.json"}
	flagSource    = settings.Source{Origin: settings.FromFlag}
	projectSource = settings.Source{Origin: settings.FromProject}
)

// testProject is the project ~/project with a read/write grant, and the working directory ~/project/sub.
type testProject struct {
	t        *testing.T
	ctx      *resolution.Context
	settings settings.Settings
	managed  *managed.Constraints
}

func newTestProject(t *testing.T) *testProject {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"project/sub", "project/docs/out", "data/a", "data/b", "other"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(home, name), 0o755))
	}
	err = errors.Join(err, os.Symlink("data", home+"/link"), os.Symlink("../data", home+"/project/link"))
	host, hostErr := hostenv.New(home+"/project/sub", []string{"HOME=" + home})
	if err != nil || hostErr != nil {
		t.Fatal(err, hostErr)
	}
	ctx := resolution.NewContext(host, home+"/project")
	source := settings.Source{Origin: settings.FromGit}
	ctx.Paths.AddGrant(&pathrule.Rule{Path: ctx.ProjectRoot, Level: pathrule.ReadWrite, Source: source})
	return &testProject{t: t, ctx: ctx, managed: &managed.Constraints{}}
}

func (p *testProject) addEntry(source settings.Source, key settings.Key, text string) {
	p.settings.Add(settings.Entry{Key: key, Text: text, Source: source})
}

func (p *testProject) applyEntries() error {
	requests, err := Resolve(p.ctx, Config{Settings: &p.settings, Constraints: p.managed})
	if err != nil {
		return err
	}
	requests.ApplyRules()
	requests.ApplyExcludedReadOnly()
	requests.ApplyRestrictions()
	return nil
}

// assertLevels applies the entries, and checks the level of each path relative to the home directory.
func (p *testProject) assertLevels(expectedLevels map[string]pathrule.Level) {
	p.t.Helper()
	if err := p.applyEntries(); err != nil {
		p.t.Fatal(err)
	}
	for name, expected := range expectedLevels {
		if actual := p.ctx.Paths.Level(filepath.Join(p.ctx.Host.Home, name)); actual != expected {
			p.t.Errorf("%s is %s, expected %s", name, actual, expected)
		}
	}
}

func TestRelativeRestrictionsApplyInParentDirectories(t *testing.T) {
	project := newTestProject(t)
	project.addEntry(userSource, settings.DeniedPaths, ".env ")
	project.addEntry(userSource, settings.ReadOnlyPaths, "docs")
	project.addEntry(flagSource, settings.DeniedPaths, "local")
	project.assertLevels(map[string]pathrule.Level{
		"project/sub/.env": pathrule.Denied, "project/.env": pathrule.Denied, "project/docs": pathrule.ReadOnly,
		"project/sub/local": pathrule.Denied, "project/local": pathrule.ReadWrite,
	})
}

func TestGrantThroughSymlink(t *testing.T) {
	for _, test := range []struct {
		source   settings.Source
		text     string
		expected pathrule.Level
	}{
		{flagSource, "~/link", pathrule.ReadOnly},
		{userSource, "~/link", pathrule.Denied},
		{userSource, "~/link/a", pathrule.ReadOnly},
		{flagSource, "~/project/link/a", pathrule.Denied},
	} {
		t.Run(test.text, func(t *testing.T) {
			project := newTestProject(t)
			project.addEntry(test.source, settings.ReadOnlyPaths, test.text)
			project.assertLevels(map[string]pathrule.Level{"data/a": test.expected})
		})
	}
}

func TestUntrustedEntriesOnlyLowerLevels(t *testing.T) {
	project := newTestProject(t)
	project.addEntry(flagSource, settings.ReadOnlyPaths, "~/data")
	project.settings.Untrusted.Paths = []settings.Entry{
		{Key: settings.ReadOnlyPaths, Text: "~/project/docs", Source: projectSource},
		{Key: settings.ReadWritePaths, Text: "~/project/docs/out", Source: projectSource},
		{Key: settings.ReadWritePaths, Text: "~/data/a", Source: projectSource},
		{Key: settings.DeniedPaths, Text: "~/data/b", Source: projectSource},
		{Key: settings.ReadOnlyPaths, Text: "~/other", Source: projectSource},
	}
	project.assertLevels(map[string]pathrule.Level{
		"project/docs": pathrule.ReadOnly, "project/docs/out": pathrule.ReadWrite,
		"data/a": pathrule.ReadOnly, "data/b": pathrule.Denied, "other": pathrule.Denied,
	})
}

func TestManagedAllowlistsClipGrants(t *testing.T) {
	project := newTestProject(t)
	host := project.ctx.Host
	host.ManagedDir = filepath.Join(host.Home, "managed")
	host.SystemConfigDir = host.Home
	const text = `{"sandbox": {"userPolicy": {"filesystem": {"readwritePaths": ["~/data/a"], "readonlyPaths": []}}}}`
	err := errors.Join(os.Mkdir(host.ManagedDir, 0o755),
		os.WriteFile(filepath.Join(host.ManagedDir, "managed-settings.json"), []byte(text), 0o644))
	constraints, loadErr := managed.Load(host, func(settings.Entry) error { return nil })
	if err != nil || loadErr != nil {
		t.Fatal(err, loadErr)
	}
	project.managed = constraints
	project.addEntry(flagSource, settings.ReadWritePaths, "~/data")
	project.addEntry(flagSource, settings.ReadOnlyPaths, "~/other")
	project.addEntry(flagSource, settings.ReadOnlyPaths, "~/project/docs")
	project.assertLevels(map[string]pathrule.Level{
		"data/a": pathrule.ReadWrite, "data/b": pathrule.Denied, "other": pathrule.Denied, "project/docs": pathrule.ReadOnly,
	})
}

func TestInvalidEntriesAreErrors(t *testing.T) {
	for text, expected := range map[string]string{"/proc/sys": "its own /proc", "$UNSET/file": "UNSET"} {
		project := newTestProject(t)
		project.addEntry(userSource, settings.ReadOnlyPaths, text)
		if err := project.applyEntries(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected an error with %q", text, err, expected)
		}
	}
}

func TestChoosePlaceholder(t *testing.T) {
	for text, expected := range map[string]pathrule.Placeholder{
		".env": pathrule.FilePlaceholder, "out/": pathrule.DirPlaceholder, "a/.ssh": pathrule.DirPlaceholder,
	} {
		if actual := choosePlaceholder(text); actual != expected {
			t.Errorf("choosePlaceholder(%q) = %d, expected %d", text, actual, expected)
		}
	}
}
