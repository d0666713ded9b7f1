//go:build unix

package policy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// releasedHome is the home directory in which the released build wrote the fixture.
const releasedHome = "/home/dev"

// releasedStateFiles lists every trust record and marker in the fixture, with the subject whose digest is its name.
var releasedStateFiles = []struct {
	dir        string
	subject    string
	nameLength int
}{
	{"trust", "/fixture/project", 64},
	{"writable", "/fixture/project", 24},
	{"writable", "/fixture/tools", 24},
	{"writable", "/fixture/unguarded", 24},
	{"unguarded", "/fixture/tools", 24},
	{"unguarded", "/fixture/unguarded", 24},
	{"added", "/fixture/project/.git\x00https://git.example.test/team/added.git", 24},
	{"added", "/fixture/project/.git\x00https://git.example.test/team/approved.git", 24},
	{"approved", "/fixture/project/.git\x00https://git.example.test/team/approved", 24},
}

// extractReleasedState extracts the fixture into a new home directory, and returns it with options for its project.
// Names in the state directory are digests of absolute paths, so it renames them with its own copy of the released
// naming scheme. That fails unless the copy reproduces the names in the fixture.
func extractReleasedState(t *testing.T) (string, Options) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/released_state.txtar")
	requireNoError(t, err)
	homeDir, options := createHomeDir(t, map[string]string{
		".gitconfig":               "[credential]\n\thelper = store\n",
		"fixture/tools/bin/helper": "",
		"fixture/clean/bin/helper": "",
		"fixture/secret":           "",
	})
	for _, file := range archive.Files {
		dir, name := filepath.Split(homeDir + "/" + file.Name)
		requireNoError(t, os.MkdirAll(dir, 0o700))
		if name != "" {
			requireNoError(t, os.WriteFile(dir+name, file.Data, 0o600))
		}
	}
	for _, file := range releasedStateFiles {
		getPath := func(subjectHome string) string {
			digest := fmt.Sprintf("%x", sha256.Sum256([]byte(subjectHome+file.subject)))
			return filepath.Join(homeDir, ".local/state/sluice", file.dir, digest[:file.nameLength])
		}
		requireNoError(t, os.Rename(getPath(releasedHome), getPath(homeDir)))
	}
	options.Dir = homeDir + "/fixture/project"
	return homeDir, options
}

func removeStateDir(t *testing.T, homeDir, name string) {
	t.Helper()
	requireNoError(t, os.RemoveAll(filepath.Join(homeDir, ".local/state/sluice", name)))
}

// assertGitScopes checks the scopes of the Git credential, each as its repository's name and its purpose.
func assertGitScopes(t *testing.T, options Options, expected ...string) {
	t.Helper()
	var actual []string
	for _, credential := range loadAndResolve(t, options, "git", "fetch").Credentials {
		for _, scope := range credential.Scopes {
			actual = append(actual, strings.TrimPrefix(scope.String(), "https://git.example.test/team/"))
		}
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("scopes in %s = %q, expected %q", options.Dir, actual, expected)
	}
}

func TestReleasedSettingsFileKeepsItsMeaning(t *testing.T) {
	homeDir, options := extractReleasedState(t)
	options.Environ = append(options.Environ, "API_TOKEN=secret-value")
	loaded := loadOnTestNetwork(t, options)
	if loaded.Settings.IsEnabled(settings.AllowBypass) || fmt.Sprint(loaded.PublishedPorts) != "[8080]" {
		t.Errorf("published ports = %v, expected 8080, and allowBypass false", loaded.PublishedPorts)
	}
	for name, expected := range map[string]bool{"blocked.example.test": false, "other.example.test": true} {
		if verdict := loaded.Network.DecideName(newDestination(t, name+":443", "")); verdict.Allowed != expected {
			t.Errorf("%s: %+v, expected Allowed = %t", name, verdict, expected)
		}
	}
	options.ReadOnly = []string{"~/fixture"}
	files := loadAndResolve(t, options)
	checkLevels(
		t,
		files,
		homeDir,
		map[string]pathrule.Level{"fixture/secret": pathrule.Denied, "fixture/clean": pathrule.ReadOnly},
	)
	hasPlaceholder := func(pair string) bool { return strings.HasPrefix(pair, "API_TOKEN=sluice_placeholder_") }
	if environ := loaded.BuildEnv(files).List(); !slices.ContainsFunc(environ, hasPlaceholder) {
		t.Errorf("environment = %q, expected a placeholder token in API_TOKEN", environ)
	}
}

func TestReleasedTrustRecordKeepsItsMeaning(t *testing.T) {
	homeDir, options := extractReleasedState(t)
	isGranted := func() bool {
		return loadOnTestNetwork(t, options).Network.Decide(newDestination(t, "nas.lan.test:443", "10.0.0.1")).Allowed
	}
	if !isGranted() {
		t.Error("the trusted project file's allowedLocalHosts does not apply")
	}
	removeStateDir(t, homeDir, "trust")
	if isGranted() {
		t.Error("the project file's allowedLocalHosts applies without the trust record")
	}
}

func TestReleasedWritableMarkersKeepTheirMeaning(t *testing.T) {
	homeDir, options := extractReleasedState(t)
	options.Environ = append(options.Environ, "PATH="+homeDir+"/fixture/tools/bin:"+homeDir+"/fixture/clean/bin")
	if actual := loadAndResolve(t, options).FindExecutable("helper"); actual != homeDir+"/fixture/clean/bin/helper" {
		t.Errorf("helper = %q, expected the one in the directory that was never writable", actual)
	}
	removeStateDir(t, homeDir, "writable")
	if actual := loadAndResolve(t, options).FindExecutable("helper"); actual != homeDir+"/fixture/tools/bin/helper" {
		t.Errorf("helper without the markers = %q, expected the first on PATH", actual)
	}
}

func TestReleasedRemoteMarkersKeepTheirMeaning(t *testing.T) {
	homeDir, options := extractReleasedState(t)
	assertGitScopes(t, options, "origin (fetch and push)", "added (not approved)", "approved (fetch and push)")
	removeStateDir(t, homeDir, "approved")
	assertGitScopes(t, options, "origin (fetch and push)", "added (not approved)", "approved (not approved)")
	removeStateDir(t, homeDir, "added")
	assertGitScopes(t, options, "origin (fetch and push)", "added (fetch and push)", "approved (fetch and push)")
}

func TestReleasedUnguardedMarkersKeepTheirMeaning(t *testing.T) {
	homeDir, options := extractReleasedState(t)
	options.Dir = homeDir + "/fixture/unguarded"
	assertGitScopes(t, options, "unguarded (not approved)")
	removeStateDir(t, homeDir, "unguarded")
	assertGitScopes(t, options, "unguarded (fetch and push)")
}
