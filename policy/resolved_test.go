package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/pathrule"
)

func findVariable(environ []string, name string) string {
	for _, pair := range environ {
		if value, isMatch := strings.CutPrefix(pair, name+"="); isMatch {
			return value
		}
	}
	return ""
}

func TestPrepareLaunchDoesNotModifyResolved(t *testing.T) {
	_, options := createHomeDir(t, nil)
	loaded, err := Load(options)
	requireNoError(t, err)
	resolved := loadAndResolve(t, options)
	originalEnviron := loaded.BuildEnv(resolved).List()
	originalRules := resolved.Paths.Rules()
	tools := ToolConfig{
		JavaOptions: []string{"-Dfirst", "-Dsecond"},
		Scripts:     map[string]string{"tool": "script"},
		GitDefaults: map[string]string{"core.sshCommand": "test-ssh"},
	}
	launch, err := loaded.PrepareLaunch(resolved, tools, Interception{Authority: []byte("certificate")})
	requireNoError(t, err)

	environ := loaded.BuildEnv(launch).List()
	for _, expected := range []string{"-Dsecond -Dfirst", "=test-ssh", "=gc.autoDetach", "PATH=" + launch.GeneratedDir + "/bin:"} {
		if !strings.Contains(strings.Join(environ, "\n"), expected) {
			t.Errorf("expected %q in %q", expected, environ)
		}
	}
	for _, path := range []string{findVariable(environ, "SSL_CERT_FILE"), launch.GeneratedDir + "/bin/tool"} {
		if grant := launch.Paths.GetGrant(path); grant == nil || grant.Content == "" {
			t.Errorf("expected a generated file at %q", path)
		}
	}
	if !slices.Equal(loaded.BuildEnv(resolved).List(), originalEnviron) ||
		!slices.Equal(resolved.Paths.Rules(), originalRules) {
		t.Error("expected the original environment and rules to be unchanged")
	}
}

func TestWithDirRequiresAGrant(t *testing.T) {
	_, options := createHomeDir(t, testTree)
	resolved := loadAndResolve(t, options)
	derived, err := resolved.WithDir("p")
	requireNoError(t, err)
	if path := derived.Decide("f", pathrule.ReadOnly).Path; path != options.Dir+"/p/f" || resolved.Dir != options.Dir {
		t.Errorf("f resolves to %s and the original starts in %s, expected only the copy to start in p", path, resolved.Dir)
	}
	if _, err := resolved.WithDir("../a"); err == nil {
		t.Error("expected an error for a directory without a grant")
	}
}

func TestListDeniedArguments(t *testing.T) {
	homeDir, options := createHomeDir(t, testTree)
	options.ReadOnly = []string{"~/ab"}
	for script, expected := range map[string]string{
		"cat p/f ../ab/f ../missing ..": "",
		"echo ../a/f":                   "",
		"cat ../a/f --file=../a/b/f":    "read /a/f;read /a/b/f;",
		"cp ../ab/f ../ab/copy":         "create /ab/copy;",
		"rm ../ab/f ../ab/missing":      "write /ab/f;",
		"cc -o ../ab/out":               "create /ab/out;",
		"true > ../ab/log":              "create /ab/log;",
	} {
		actual := ""
		for _, denial := range loadAndResolve(t, options, "sh", "-c", script).ListDeniedArguments() {
			actual += fmt.Sprintf("%s %s;", denial.Access, strings.TrimPrefix(denial.Path, homeDir))
		}
		if actual != expected {
			t.Errorf("%s: got %q, expected %q", script, actual, expected)
		}
	}
}

func TestGitHubTokenRequiresACallOfGh(t *testing.T) {
	_, options := createHomeDir(t, nil)
	options.Environ = append(options.Environ, "GH_TOKEN=test-token")
	loaded, err := Load(options)
	requireNoError(t, err)
	for program, expectsToken := range map[string]bool{"gh": true, "npm": false} {
		value := findVariable(loaded.BuildEnv(loadAndResolve(t, options, program)).List(), "GH_TOKEN")
		if strings.HasPrefix(value, credential.PlaceholderPrefix) != expectsToken || value == "test-token" {
			t.Errorf("%s: GH_TOKEN=%q, expected a placeholder token: %t", program, value, expectsToken)
		}
	}
}

func TestTrustedPathsExcludeTheProject(t *testing.T) {
	const name = "test-helper"
	homeDir, options := createHomeDir(t, map[string]string{"project/" + name: "", "bin/" + name: ""})
	options.Environ = append(options.Environ, "PATH="+options.Dir+":"+homeDir+"/bin")
	requireNoError(t, os.Symlink("../bin", options.Dir+"/link"))
	requireNoError(t, os.Symlink("bin", homeDir+"/link"))
	loaded, err := Load(options)
	requireNoError(t, err)
	expected := homeDir + "/bin/" + name
	if actual, err := loaded.FindHelperExecutable(name); actual != expected {
		t.Errorf("FindHelperExecutable returned %q, %v; expected %q", actual, err, expected)
	}
	if actual := loaded.ResolveWithoutGrants().
		FindExecutables(name, "missing"); !slices.Equal(
		actual,
		[]string{expected, ""},
	) {
		t.Errorf("FindExecutables returned %q, expected only %q", actual, expected)
	}
	if actual, err := loaded.ResolveOutputPath("../link/" + name); actual != expected {
		t.Errorf("ResolveOutputPath returned %q, %v; expected %q", actual, err, expected)
	}
	if actual, err := loaded.ResolveOutputPath("link/" + name); err == nil {
		t.Errorf("ResolveOutputPath returned %q, expected an error for a symlink in the project", actual)
	}
}

func TestListMarkersIncludesOnlyWritableGrants(t *testing.T) {
	homeDir, options := createHomeDir(t, testTree)
	options.ReadWrite = []string{"~/a"}
	options.ReadOnly = []string{"~/ab"}
	resolved := loadAndResolve(t, options)
	for _, marker := range resolved.ListMarkers() {
		requireNoError(t, marker.Set())
	}
	for name, expected := range map[string]bool{"a": true, "project": true, "ab": false} {
		if actual := resolved.ctx.Host.WritableMarker(homeDir + "/" + name).IsSet(); actual != expected {
			t.Errorf("%s is marked writable: %t, expected %t", name, actual, expected)
		}
	}
}
