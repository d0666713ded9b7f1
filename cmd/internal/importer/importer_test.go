package importer

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
)

const (
	userFile    = ".claude/settings.json"
	projectFile = "project/.claude/settings.json"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	requireNoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// locatePolicy returns the policy of ~/project in a new home directory.
func locatePolicy(t *testing.T) *policy.Policy {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	requireNoError(t, os.Mkdir(home+"/project", 0o755))
	p, err := policy.Locate(policy.Options{Dir: home + "/project", Environ: []string{"HOME=" + home}})
	requireNoError(t, err)
	return p
}

// formatRuntimeFile returns a sandbox-runtime file that needs no edit, with more members.
func formatRuntimeFile(filesystem, network string) string {
	return `{"filesystem": {"allow": ["."], ` + filesystem + `}, "network": {` + network + `}}`
}

func TestConvert(t *testing.T) {
	const noInternet = "allowOutbound=false"
	for name, test := range map[string]struct {
		file, source, stored string
		scope                policy.Scope
		// edits is complete and in order. Each of notes is the effect and a part of the rule.
		edits string
		notes []string
	}{
		"absent allowlist": {source: `{"sandbox": {"enabled": true}}`, edits: "enabled=true " + noInternet},
		"no sandbox key":   {source: `{"permissions": {}, "env": {}}`, notes: []string{"wider sandbox", "dropped env"}},
		"invalid allowlist": {
			source: `{"sandbox": {"network": {"allowedDomains": ["a b"]}}}`,
			edits:  noInternet,
			notes:  []string{"dropped a b"},
		},
		"only local hosts": {
			source: `{"sandbox": {"network": {"allowedDomains": ["127.0.0.1:3000"], "allowLocalPorts": [5432]}}}`,
			edits:  "allowedLocalHosts=127.0.0.1:3000 allowedLocalHosts=localhost:5432 " + noInternet,
			notes:  []string{"wider allowLocalPorts"},
		},
		"stored allowlist": {
			source: `{"sandbox": {}}`,
			stored: `{"userPolicy": {"network": {"allowedHosts": ["a.test"]}}}`,
			scope:  policy.ProjectScope,
			notes:  []string{"wider allowedDomains"},
		},
		"stored restrictions stay": {
			source: `{"sandbox": {"enabled": false, "failIfUnavailable": false, "allowUnsandboxedCommands": true,
				"network": {"allowedDomains": [" a.test "]}}}`,
			stored: `{"allowBypass": false, "userPolicy": {"network": {"allowOutbound": false}}}`,
			edits:  "allowedHosts=a.test",
			notes:  []string{"dropped enabled", "dropped failIf", "dropped allowUnsandboxed", "stricter allowedDomains"},
		},
		"unknown keys": {
			source: formatRuntimeFile(`"DenyRead": ["x"], "allowGitConfig": true`, ""),
			edits:  noInternet,
			notes:  []string{"wider DenyRead", "dropped allowGitConfig"},
		},
		"read-only working directory": {
			source: `{"filesystem": {"allowWrite": ["src/**"]}}`,
			edits:  noInternet + " addCurrentWorkingDirectory=false readonlyPaths=. readwritePaths=src",
		},
		"exceptions to denials": {
			source: formatRuntimeFile(`"allowWrite": ["~/a/b", "~/c/d"], "allowRead": ["~/e/f", "~/g", "."],
				"denyWrite": ["~/a", "~/[c]"], "denyRead": ["~/e", "~"]`, ""),
			edits: noInternet + " readonlyPaths=~/g readonlyPaths=~/{a} readonlyPaths=~/[c] deniedPaths=~/e",
			notes: []string{"dropped ~/a/b", "dropped ~/c/d", "dropped ~/e/f", `wider "~"`},
		},
		"grants": {
			source: formatRuntimeFile(`"allowWrite": ["~", "~/*.log", "~/b/.git", "~/a"], "allowRead": ["~/a/b"]`, ""),
			edits:  noInternet + " readwritePaths=~/b/.git readwritePaths=~/a",
			notes:  []string{`dropped "~"`, "dropped *.log", "wider .git", "dropped ~/a/b"},
		},
		"characters that sluice interprets": {
			source: formatRuntimeFile(`"denyRead": ["$HOME", "!x", "{a,b}", "*.pem", {"path": "*", "literal": true}]`, ""),
			edits: noInternet + ` deniedPaths=$$HOME deniedPaths=./!x deniedPaths=./\{a,b\} deniedPaths=./*.pem` +
				` deniedPaths=./\*`,
		},
		"paths in the user's file": {
			file: userFile,
			source: `{"sandbox": {"filesystem": {"denyRead": ["./a", "/b"], "allowRead": ["."]}},
				"permissions": {"deny": ["Read(/c)", "Read(//d/**)", "Read(./e/f)", "Read(*.pem)", "Read(!x.pem)"]}}`,
			edits: noInternet + " deniedPaths=~/.claude/a deniedPaths=/b deniedPaths=~/.claude/c deniedPaths=/d" +
				" deniedPaths=e/f deniedPaths=**/*.pem",
			notes: []string{"dropped !x.pem", "dropped allowRead"},
		},
		"a project's file in the project": {
			file:  projectFile,
			scope: policy.ProjectScope,
			source: `{"permissions": {"allow": ["Edit(.claude/**)"], "deny": ["Read(.env)", "Edit(/*.lock)", "Read"],
				"ask": ["Edit(x)"], "additionalDirectories": ["../shared"]}}`,
			edits: "deniedPaths=.env deniedPaths=**/.env readonlyPaths=./*.lock readwritePaths=~/shared",
			notes: []string{"dropped .claude", `wider "Read"`, "wider Edit(x)"},
		},
		"a project's file in the user's": {
			file:   projectFile,
			source: `{"sandbox": {"filesystem": {"deny": ["a", {"path": "b", "access": "write"}]}}}`,
			edits:  noInternet + " deniedPaths=~/project/a readonlyPaths=~/project/b",
			notes:  []string{"wider " + projectFile},
		},
		"credentials": {
			source: `{"sandbox": {"credentials": {"files": [{"path": "~/.netrc", "mode": "mask"}], "envVars": [
				{"name": "A", "mode": "mask", "injectHosts": ["a.test", "*"]}, {"name": "B", "mode": "mask"},
				{"name": "C", "mode": "mask", "injectHosts": ["a.test"], "extract": "(.)"},
				{"name": "D", "mode": "deny", "injectHosts": ["a.test"]}, {"name": "E", "mode": "deny"}]}}}`,
			stored: `{"passEnv": ["E"]}`,
			edits:  "credentials.envVars=A=a.test passEnv=B= passEnv=C= passEnv=D= " + noInternet + " deniedPaths=~/.netrc",
			notes:  []string{"stricter .netrc", `dropped "*"`, "stricter envVars B", "stricter envVars C", "wider envVars E"},
		},
		"requests": {
			source: formatRuntimeFile("", `"allowRead": ["a.test/v1"], "allowWrite": [{"path": "b.test", "when": 1}],
				"denyRead": ["a.test/v1/*.key"], "denyWrite": [{"path": ["a.test"], "unless": []}],
				"deny": [{"domain": "c.test", "path": "/x"}], "deniedDomains": ["*:22"]`),
			edits: "blockedHosts=*:22 blockedHosts=c.test allowedRequests=GET,HEAD a.test/v1/** " +
				"blockedRequests=* a.test/v1/** blockedRequests=POST,PUT,PATCH,DELETE a.test",
			notes: []string{"dropped b.test", "stricter *.key", "stricter c.test", "wider denyWrite"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := locatePolicy(t)
			path := filepath.Join(p.Host.Home, cmp.Or(test.file, "source.json"))
			writeFile(t, path, test.source)
			writeFile(t, p.Source(policy.UserScope).Name, `{"sandbox": `+cmp.Or(test.stored, "{}")+"}")
			result, err := Convert(p, test.scope, path)
			requireNoError(t, err)
			var edits []string
			for _, edit := range result.Edits {
				edits = append(edits, fmt.Sprintf("%s=%s", edit.Key.ShortName(), edit.Value))
			}
			if actual := strings.Join(edits, " "); actual != test.edits {
				t.Errorf("got the edits\n%s\nexpected\n%s", actual, test.edits)
			}
			for _, expected := range test.notes {
				effect, rule, _ := strings.Cut(expected, " ")
				isExpected := func(note Note) bool { return note.Effect == Effect(effect) && strings.Contains(note.Rule, rule) }
				if !slices.ContainsFunc(result.Notes, isExpected) {
					t.Errorf("got the notes %q, expected %q among them", result.Notes, expected)
				}
			}
			requireNoError(t, p.Edit(test.scope, result.Edits...))
			repeated, err := Convert(p, test.scope, path)
			if err != nil || len(repeated.Edits) > 0 {
				t.Errorf("a second import gave %v, %v; expected no edit", repeated.Edits, err)
			}
		})
	}
}

func TestConvertRejectsInvalidFile(t *testing.T) {
	p := locatePolicy(t)
	for text, expected := range map[string]string{
		`{"filesystem": {"denyRead": ".env"}}`: "filesystem.denyRead: expected a list",
		`{"sandbox": {"enabled": "yes"}}`:      "sandbox.enabled: expected true or false",
		`{"permissions": {"deny": [1]}}`:       "permissions.deny: expected a string",
		`{"sandbox": {"userPolicy": {}}}`:      "sluice's format already",
		`{"sandbox": {}, "network": {}}`:       "keys of both",
		"{\"network\": {\"x\": \"\xe9\"}}":     "not UTF-8",
		`{"model": "m"}`:                       "nothing to import",
		`[]`:                                   "expected an object",
		"{\n,":                                 "source.json:2: not JSON",
		strings.Repeat("[", 100):               "nested deeper",
	} {
		path := filepath.Join(p.Host.Home, "source.json")
		writeFile(t, path, text)
		if _, err := Convert(p, policy.UserScope, path); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", text, err, expected)
		}
	}
}
