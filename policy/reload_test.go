package policy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

const userSettingsPath = ".config/sluice/settings.json"

func formatBlockedHosts(host string) string {
	return fmt.Sprintf(`{"sandbox": {"userPolicy": {"network": {"blockedHosts": [%q]}}}}`, host)
}

func listBlockedHosts(p *Policy) []string {
	var hosts []string
	for _, entry := range p.Settings.List(settings.BlockedHosts) {
		hosts = append(hosts, entry.Text)
	}
	return hosts
}

func assertBlockedHosts(t *testing.T, p *Policy, expected ...string) {
	t.Helper()
	if actual := listBlockedHosts(p); !slices.Equal(actual, expected) {
		t.Fatalf("blockedHosts = %q, expected %q", actual, expected)
	}
}

// loadProject loads a policy whose project file has the given content, and returns that file's path.
func loadProject(t *testing.T, content string, trusted bool) (*Policy, string) {
	t.Helper()
	_, options := createHomeDir(t, map[string]string{"project/" + ProjectFile: content, userSettingsPath: "{}"})
	located, err := Locate(options)
	requireNoError(t, err)
	if trusted {
		requireNoError(t, located.Trust([]byte(content)))
	}
	p, err := Load(options)
	requireNoError(t, err)
	return p, filepath.Join(options.Dir, ProjectFile)
}

func newReloadOptions(forCommand bool, writablePaths ...string) ReloadOptions {
	isWritable := func(path string) bool { return slices.Contains(writablePaths, path) }
	return ReloadOptions{IsWritable: isWritable, ForCommand: forCommand}
}

func writeAndReload(t *testing.T, p *Policy, path, content string, options ReloadOptions) *Policy {
	t.Helper()
	requireNoError(t, os.WriteFile(path, []byte(content), 0o644))
	reloaded, err := p.Reload(options)
	requireNoError(t, err)
	return reloaded
}

func TestEditRightAfterLoadIsDetected(t *testing.T) {
	for range 20 {
		p, path := loadProject(t, formatBlockedHosts("a.test"), false)
		requireNoError(t, os.WriteFile(path, []byte(formatBlockedHosts("b.test")), 0o644))
		if !p.IsStale() {
			t.Fatal("IsStale() = false after an edit of the same size, expected true")
		}
	}
}

func TestWritableFileOnlyAddsRestrictions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const widening = `{"sandbox": {"enabled": false}}`
	for round := range 8 {
		p, path := loadProject(t, formatBlockedHosts("h0.test"), round%2 == 0)
		expected := []string{"h0.test"}
		for range 20 {
			host := fmt.Sprintf("h%d.test", random.IntN(6))
			content := pickRandom(random, formatBlockedHosts(host), "", "{bad", widening)
			requireNoError(t, os.WriteFile(path, []byte(content), 0o644))
			if random.IntN(5) == 0 {
				requireNoError(t, os.Remove(path))
			} else if content == formatBlockedHosts(host) && !slices.Contains(expected, host) {
				expected = append(expected, host)
			}
			p, _ = p.Reload(newReloadOptions(false, path)) // "{bad" gives an error and a policy
			assertBlockedHosts(t, p, expected...)
			if !p.Settings.IsEnabled(settings.Enabled) {
				t.Fatal("enabled = false, expected true")
			}
		}
		p = writeAndReload(t, p, path, formatBlockedHosts("last.test"), newReloadOptions(true))
		assertBlockedHosts(t, p, "last.test")
	}
}

func TestOnlyNewTrustReplacesWritableFile(t *testing.T) {
	original := formatBlockedHosts("a.test")
	p, path := loadProject(t, original, true)
	options := newReloadOptions(true, path)
	p = writeAndReload(t, p, path, formatBlockedHosts("b.test"), options)
	p = writeAndReload(t, p, path, original, options)
	assertBlockedHosts(t, p, "a.test", "b.test")

	approved := formatBlockedHosts("c.test")
	requireNoError(t, p.Trust([]byte(approved)))
	p = writeAndReload(t, p, path, approved, options)
	assertBlockedHosts(t, p, "c.test")
}

func TestGrantsEndWithTrustAtNextCommand(t *testing.T) {
	p, path := loadProject(t, `{"sandbox": {"userPolicy": {"network": {"allowLocalNetwork": true}}}}`, true)
	p = writeAndReload(t, p, path, "{}", newReloadOptions(false, path))
	if !p.Settings.IsEnabled(settings.AllowLocalNetwork) {
		t.Error("allowLocalNetwork = false while the file may be being saved, expected true")
	}
	p = writeAndReload(t, p, path, "{}", newReloadOptions(true, path))
	if p.Settings.IsEnabled(settings.AllowLocalNetwork) {
		t.Error("allowLocalNetwork = true for the next command, expected false")
	}
}

func TestInvalidFileDoesNotBlockOtherFiles(t *testing.T) {
	p, path := loadProject(t, formatBlockedHosts("project.test"), false)
	requireNoError(t, os.WriteFile(path, []byte("{bad"), 0o644))
	requireNoError(t, os.WriteFile(p.Host.SettingsFile(), []byte(formatBlockedHosts("user.test")), 0o644))
	p, err := p.Reload(newReloadOptions(false, path))
	if err == nil {
		t.Error("Reload returned no error for an invalid file")
	}
	assertBlockedHosts(t, p, "user.test", "project.test")
}

func TestReloadWithoutChangeKeepsNetwork(t *testing.T) {
	content := formatBlockedHosts("a.test")
	p, path := loadProject(t, content, false)
	if writeAndReload(t, p, path, content, newReloadOptions(true)).Network != p.Network {
		t.Error("Reload returned a new Network, expected the previous one")
	}
}
