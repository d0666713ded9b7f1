//go:build unix

package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func TestEveryFlagHasOneOptionsField(t *testing.T) {
	var options Options
	for _, info := range settings.Keys {
		hasField := map[settings.Type]bool{
			settings.TypeBool:   options.Booleans()[info.Key] != nil,
			settings.TypeString: options.Strings()[info.Key] != nil,
			settings.TypeList:   options.Lists()[info.Key] != nil,
		}
		if hasField[info.Type] != (info.Flag != "") {
			t.Errorf("%s has the flag %q, expected a field of Options exactly if it has a flag", info.Key, info.Flag)
		}
	}
}

func TestSourcesLoadInOrderOfPrecedence(t *testing.T) {
	formatProxy := func(name string) string {
		return fmt.Sprintf(`{"sandbox": {"userPolicy": {"network": {"proxy": {"url": "%s.test:80"}}}}}`, name)
	}
	homeDir, options := createHomeDir(t, map[string]string{
		userSettingsPath: formatProxy("user"), "project/" + ProjectFile: formatProxy("project"), "file": formatProxy("file"),
	})
	options.SettingsFile = "~/file"
	options.Upstream = "flag.test:80"
	requireNoError(t, loadOnTestNetwork(t, options).Trust([]byte(formatProxy("project"))))
	var actual []string
	for _, entry := range loadOnTestNetwork(t, options).Settings.List(settings.ProxyURL) {
		actual = append(actual, strings.TrimSuffix(entry.Text, ".test:80"))
	}
	if expected := []string{"user", "project", "file", "flag"}; !slices.Equal(actual, expected) {
		t.Errorf("load order = %q, expected %q", actual, expected)
	}
	writeManagedSources(t, homeDir, formatProxy("managed"))
	if actual := loadOnTestNetwork(t, options).Network.UpstreamProxy().String(); actual != "http://managed.test:80" {
		t.Errorf("upstream proxy = %s, expected the managed one", actual)
	}
}

func TestEditValidatesEachSyntax(t *testing.T) {
	_, options := createHomeDir(t, nil)
	located, err := Locate(options)
	requireNoError(t, err)
	for _, c := range []struct {
		op             settings.Op
		key            settings.Key
		valid, invalid string
	}{
		{settings.OpAdd, settings.DeniedPaths, "**/*.pem", "[*.pem"},
		{settings.OpAdd, settings.ExtraCAs, "ca.pem", "$UNSET"},
		{settings.OpAdd, settings.BlockedHosts, "a.test", "https://a.test"},
		{settings.OpAdd, settings.PassEnv, "A=b c", "A*"},
		{settings.OpAdd, settings.Secrets, "A=a.test", "A=*"},
		{settings.OpAdd, settings.PublishPorts, "80", "0"},
		{settings.OpSet, settings.ProxyURL, "proxy.test:80", "user:password@proxy.test"},
	} {
		requireNoError(t, located.Edit(UserScope, settings.Edit{Op: c.op, Key: c.key, Value: c.valid}))
		err := located.Edit(UserScope, settings.Edit{Op: c.op, Key: c.key, Value: c.invalid})
		if _, ok := errors.AsType[*settings.Error](err); !ok {
			t.Errorf("%s %q: error = %v, expected a settings.Error", c.key, c.invalid, err)
		}
		stored, err := located.ReadStored(UserScope)
		requireNoError(t, err)
		if entries := stored.List(c.key); len(entries) != 1 || entries[0].Text != c.valid {
			t.Errorf("%s = %v, expected only %q", c.key, entries, c.valid)
		}
	}
}

func TestEditPreservesProjectTrust(t *testing.T) {
	_, options := createHomeDir(t, nil)
	located, err := Locate(options)
	requireNoError(t, err)
	addHost := func(name string) {
		requireNoError(
			t,
			located.Edit(ProjectScope, settings.Edit{Op: settings.OpAdd, Key: settings.AllowedHosts, Value: name}),
		)
	}
	getSaveScope := func() (Scope, error) {
		loaded := loadOnTestNetwork(t, options)
		return loaded.SaveScope(loaded.Network.DecideName(newDestination(t, "other.test:443", "")))
	}
	addHost("a.test")
	addHost("b.test")
	if scope, err := getSaveScope(); scope != ProjectScope || err != nil {
		t.Errorf("SaveScope = %v, %v; expected the trusted project's file", scope, err)
	}
	requireNoError(t, located.Distrust())
	addHost("c.test")
	if _, err := getSaveScope(); err == nil {
		t.Error("SaveScope returned no error, expected the file to stay untrusted after an edit")
	}
	if _, entries, err := located.ProjectSettings(); len(entries) != 3 || err != nil {
		t.Errorf("project entries = %v, %v; expected 3", entries, err)
	}
}

func TestPathValuesMatchTheScope(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{"data/f": ""})
	requireNoError(t, os.Symlink("data", homeDir+"/link"))
	located, err := Locate(options)
	requireNoError(t, err)
	for _, c := range []struct {
		scope          Scope
		key            settings.Key
		text, expected string
	}{
		{UserScope, settings.DeniedPaths, " a", "~/project/a"},
		{ProjectScope, settings.DeniedPaths, "~/project/a$$b", "a$$b"},
		{UserScope, settings.DeniedPaths, "$HOME/link", "$HOME/link"},
		{UserScope, settings.ReadOnlyPaths, "../link", "~/link,~/data"},
	} {
		values, err := located.PathValues(c.scope, c.key, c.text)
		if actual := strings.Join(values, ","); actual != c.expected || err != nil {
			t.Errorf("PathValues(%q) = %q, %v; expected %q", c.text, actual, err, c.expected)
		}
	}
}

func TestWithAppliesFixToCopy(t *testing.T) {
	_, options := createHomeDir(t, nil)
	options.Internet = new(false)
	original := loadOnTestNetwork(t, options)
	dst := newDestination(t, "a.test:443", "")
	extended, err := original.With(original.Network.DecideName(dst).Fix)
	requireNoError(t, err)
	if !extended.Network.DecideName(dst).Allowed || original.Network.DecideName(dst).Allowed {
		t.Error("expected only the new policy to allow the destination")
	}
}

func TestWithEnvironKeepsStateDirectory(t *testing.T) {
	_, options := createHomeDir(t, nil)
	original := loadOnTestNetwork(t, options)
	other, err := original.WithEnviron([]string{"HOME=/other", "XDG_STATE_HOME=/other", "A=1"})
	requireNoError(t, err)
	if other.Host.StateDir() != original.Host.StateDir() || other.Host.Getenv("A") != "1" {
		t.Errorf("environment = %q, expected A=1 and the original state directory", other.Host.Environ)
	}
}

func TestPinnedCopyKeepsItsRestrictions(t *testing.T) {
	loaded, path := loadProject(t, formatBlockedHosts("current.test"), false)
	dir := loaded.Host.PinnedSettingsDir(path)
	requireNoError(t, os.MkdirAll(dir, 0o700))
	requireNoError(t, os.WriteFile(dir+"/run", []byte(formatBlockedHosts("pinned.test")), 0o600))
	assertBlockedHosts(t, loadOnTestNetwork(t, loaded.options), "current.test", "pinned.test")
}

func TestWritableFilesReportsGrantedSettingsFile(t *testing.T) {
	homeDir, options := createHomeDir(t, map[string]string{userSettingsPath: "{}"})
	path := homeDir + "/" + userSettingsPath
	findUserFile := func() (WritableFile, bool) {
		files := loadOnTestNetwork(t, options).WritableFiles(loadAndResolve(t, options))
		index := slices.IndexFunc(files, func(file WritableFile) bool { return file.Path == path })
		if index < 0 {
			return WritableFile{}, false
		}
		return files[index], true
	}
	if _, isWritable := findUserFile(); isWritable {
		t.Error("the user's settings file is writable by default, expected it to be protected")
	}
	options.ReadWrite = []string{filepath.Dir(path), path}
	file, isWritable := findUserFile()
	if !isWritable || file.HasChanged() {
		t.Fatalf("file = %+v, expected a writable and unchanged settings file", file)
	}
	requireNoError(t, os.WriteFile(path, []byte("{ }"), 0o600))
	if !file.HasChanged() {
		t.Error("HasChanged = false after a write, expected true")
	}
}
