package settings

import (
	"strings"
	"testing"
)

func TestForeignFormatIsRejectedByName(t *testing.T) {
	for text, expectedProduct := range map[string]string{
		`{"network": {"allowedDomains": []}, "filesystem": {"allowWrite": ["."]}}`:      "sandbox-runtime",
		`{"sandbox": {"enabled": true, "network": {"allowedDomains": []}}}`:             "Claude Code",
		`{"sandbox": {"enabled": true}, "permissions": {"deny": ["Read(./.env)"]}}`:     "Claude Code",
		`{"permissions": {"deny": ["Read(./.env)"]}}`:                                   "Claude Code",
		"model = \"m\"\r\nsandbox_mode = \"read-only\"\r\n":                             "Codex",
		"[sandbox_workspace_write]\nnetwork_access = false\n":                           "Codex",
		`{"type": "workspace_readonly"}`:                                                "Cursor",
		`{"networkPolicy": {"default": "deny"}}`:                                        "Cursor",
		`{"extends": "code"}`:                                                           "fence",
		`{"command": {"deny": ["git push"]}, "network": {"allowedDomains": []}}`:        "fence",
		`{"meta": {"name": "p"}, "filesystem": {"read": ["/x"]}}`:                       "nono",
		`{"containment": "seatbelt", "filesystem": {"readwritePaths": ["/tmp"]}}`:       "MXC",
		"\ufeff" + `{"tools": {"sandbox": "docker"}} // comment`:                        "Gemini CLI",
		`{"permission": {"bash": "deny"}}`:                                              "opencode",
		"(version 1)\n(deny default)\n":                                                 "Seatbelt",
		`{"sandbox": {"userPolicy": {}}, "network": {"deniedDomains": ["other.test"]}}`: "sandbox-runtime",
	} {
		for _, origin := range []Origin{FromUser, FromProject, FromFile, FromManaged} {
			if origin == FromManaged && strings.Contains(text, `{"enabled": true}, "permissions"`) {
				continue // valid for Copilot CLI; see TestCopilotSettingsAreAccepted
			}
			_, err := Parse([]byte(text), Source{Origin: origin, Name: "s.json"})
			if err == nil || !strings.Contains(err.Error(), "is a setting of "+expectedProduct) {
				t.Errorf("%s in %s: got %v, expected an error that names %s", text, origin, err, expectedProduct)
			}
		}
	}
}

func TestCopilotSettingsAreAccepted(t *testing.T) {
	for text, source := range map[string]Source{
		`{"model": "auto", "allowedUrls": ["a.test"], "hooks": {}}`:     {Origin: FromFile, Name: "s.json"},
		`{"permissions": {"disableBypassPermissionsMode": "disable"}}`:  {Origin: FromFile, Name: "s.json"},
		`{"permissions": {"deny": []}, "sandbox": {"userPolicy": {}}}`:  {Origin: FromFile, Name: "s.json"},
		`{"permissions": {"deny": []}}`:                                 {Origin: FromFile, Name: "/.copilot/s.json"},
		`{"permissions": {"deny": []}, "sandbox": {"enabled": true}}`:   {Origin: FromManaged, Name: "s.json"},
		`{"$schema": "settings.schema.json", "tools": [1], "meta": ""}`: {Origin: FromUser, Name: "s.json"},
	} {
		if _, err := Parse([]byte(text), source); err != nil {
			t.Errorf("%s: got %v, expected no error", text, err)
		}
	}
}
