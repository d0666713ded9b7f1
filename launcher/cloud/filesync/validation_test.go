package filesync

import (
	"strings"
	"testing"
)

func TestCheckSnapshot(t *testing.T) {
	for name, expectedValid := range map[string]bool{
		"a/b": true, ".gitignore": true, "a/.github/b": true, "\xff": true,
		"": false, ".": false, "../a": false, "/a": false, "a/../b": false, "a\x00": false, "a//b": false,
		".git/config": false, "a/.GIT/hooks/b": false, ".git./config": false, "GIT~1/config": false,
		".g\u200cit/config": false,
	} {
		err := checkSnapshot(&snapshot{Files: manifest{name: {Kind: kindRegular}}})
		if (err == nil) != expectedValid {
			t.Errorf("%q: got the error %v", name, err)
		}
	}
	for head, expectedValid := range map[string]bool{strings.Repeat("a", 40): true, "": true, "--all": false} {
		state := repository{ObjectFormat: "sha1", Checkout: checkout{Head: head}}
		err := checkSnapshot(&snapshot{Repositories: map[string]repository{".": state}})
		if (err == nil) != expectedValid {
			t.Errorf("HEAD %q: got the error %v", head, err)
		}
	}
}

func TestSanitizeConfig(t *testing.T) {
	for _, test := range []struct{ key, value, expected string }{
		{"remote.origin.url", "https://user:token@example.test/a.git?key=token", "https://example.test/a.git"},
		{"remote.origin.pushurl", "https://token@example.test/a.git", "https://example.test/a.git"},
		{"submodule.lib.url", "ssh://git:token@example.test/a", "ssh://git@example.test/a"},
		{"branch.main.remote", "https://token@example.test/a", "https://example.test/a"},
		{"remote.origin.url", "git@example.test:a.git", "git@example.test:a.git"},
		{"remote.origin.url", "user:token@example.test:a.git", ""},
		{"remote.origin.url", "https://user:to/ken@example.test/a", ""},
		{"remote.origin.url", "https://user:123/ken@example.test/a", ""},
		{"remote.origin.url", "ext::sh -c token", ""},
		{"remote.origin.url", "helper::https://token@example.test", ""},
		{"remote.https://token@example.test.promisor", "true", ""},
		{"http.extraheader", "token", ""},
		{"remote.origin.uploadpack", "program", ""},
	} {
		entry, isPortable := sanitizeConfig(configEntry{Key: test.key, Value: test.value})
		if isPortable != (test.expected != "") || (isPortable && entry.Value != test.expected) {
			t.Errorf("%s=%s: got %q and %v, expected %q", test.key, test.value, entry.Value, isPortable, test.expected)
		}
	}
}
