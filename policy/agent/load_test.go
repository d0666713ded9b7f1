package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
)

func newTestHost(t *testing.T, userProfile string, variables ...string) *hostenv.Host {
	t.Helper()
	home := t.TempDir()
	host, err := hostenv.New(home, append(variables, "HOME="+home))
	if err == nil {
		err = os.MkdirAll(GetUserDir(host), 0o700)
	}
	if err == nil {
		err = os.WriteFile(GetUserFile(host, "claude"), []byte(userProfile), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func TestUserFileExtendsBuiltInProfile(t *testing.T) {
	host := newTestHost(t, "\ufeff// comment\r\n{\"hosts\": [\"own.example.test\"], \"keys\": {\"OWN\": [\"a\"]},}\r\n")
	for _, name := range ListNames(host) {
		profile, err := Load(host, name)
		if err != nil {
			t.Fatal(err)
		}
		isExtended := slices.Contains(profile.Hosts, "own.example.test") && profile.Keys["OWN"] != nil
		if isExtended != (name == "claude") || len(profile.Hosts) < 2 || len(profile.Keys) < 2 {
			t.Errorf("%s: got the hosts %v and the keys %v", name, profile.Hosts, profile.Keys)
		}
	}
}

func TestInvalidUserFileNamesTheCause(t *testing.T) {
	for text, expected := range map[string]string{`{"host": []}`: `"host"`, `{"version": 2}`: "version", `{"home": "x"}`: "home"} {
		if _, err := Load(newTestHost(t, text), "claude"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestExpandPathFollowsVariable(t *testing.T) {
	directory := t.TempDir()
	host := newTestHost(t, "{}", "CLAUDE_CONFIG_DIR="+directory)
	profile, err := Load(host, "claude")
	if err != nil {
		t.Fatal(err)
	}
	expected := []string{directory, filepath.Join(directory, ".claude.json")}
	if got := profile.ListStatePaths(host); !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}
