package suggest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

func loadPolicy(t *testing.T, options policy.Options) *policy.Policy {
	t.Helper()
	p, err := policy.Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func newPathDenial(key settings.Key, path string) launcher.Event {
	verdict := settings.Verdict{Fix: settings.Fix{{Key: key, Value: path}}}
	return launcher.Event{Kind: launcher.File, Path: path, Verdict: verdict}
}

func TestCoverDenialsRemovesImpliedChanges(t *testing.T) {
	clitest.CreateProject(t)
	actual := CoverDenials(loadPolicy(t, policy.Options{}), []launcher.Event{
		newPathDenial(settings.ReadOnlyPaths, "/data/a/file"),
		newPathDenial(settings.ReadWritePaths, "/data/a"),
		newPathDenial(settings.ReadWritePaths, "/data/a/other"),
		newPathDenial(settings.ReadOnlyPaths, "/data"),
	})
	expected := settings.Fix{
		{Key: settings.ReadWritePaths, Value: "/data/a"},
		{Key: settings.ReadOnlyPaths, Value: "/data"},
	}
	if !slices.Equal(actual.Changes, expected) {
		t.Errorf("changes %v, expected %v", actual.Changes, expected)
	}
}

func TestCoverDenialsOmitsUnsafeChanges(t *testing.T) {
	home, _ := clitest.CreateProject(t)
	clitest.WriteFile(t, home+"/.ssh/id_ed25519", "")
	p := loadPolicy(t, policy.Options{})
	newNetworkDenial := func(protocol netrule.Protocol, host string, origin settings.Origin) launcher.Event {
		destination, _ := netrule.NewDestination(protocol, host, 80)
		fix := settings.Fix{{Key: settings.AllowedHosts, Value: host}}
		verdict := settings.Verdict{Fix: fix, Source: settings.Source{Origin: origin}}
		return launcher.Event{Kind: launcher.Network, Destination: destination, Verdict: verdict}
	}
	for expected, denial := range map[string]launcher.Event{
		"would open credentials":    newPathDenial(settings.ReadOnlyPaths, home+"/.ssh"),
		"reading /data: ":           {Kind: launcher.File, Path: "/data", Access: pathrule.AccessRead},
		"; use --secret":            {Kind: launcher.File, Verdict: settings.Verdict{Alternative: "use --secret"}},
		"169.254.169.254:80: ":      newNetworkDenial(netrule.TCP, "169.254.169.254", settings.FromDefault),
		"UDP to a.test:80: ":        newNetworkDenial(netrule.UDP, "a.test", settings.FromProtection),
		"only this run's own rules": newNetworkDenial(netrule.TCP, "a.test", settings.FromFlag),
	} {
		actual := CoverDenials(p, []launcher.Event{denial, denial})
		if len(actual.Changes) != 0 || len(actual.Omitted) != 1 || !strings.Contains(actual.Omitted[0], expected) {
			t.Errorf("suggestion %+v, expected only an omission with %q", actual, expected)
		}
	}
	control := CoverDenials(p, []launcher.Event{newNetworkDenial(netrule.TCP, "a.test", settings.FromUser)})
	if len(control.Changes) != 1 {
		t.Errorf("suggestion %+v, expected one change", control)
	}
}

func TestParseDestination(t *testing.T) {
	for text, expectedPort := range map[string]uint16{
		"a.test": 0, "a.test:81": 81, "https://a.test/path": 443, "ssh://a.test:2222": 2222, "udp://a.test:53": 53,
	} {
		actual, _, err := ParseDestination(text)
		if err != nil || actual.Host() != "a.test" || actual.Port != expectedPort {
			t.Errorf("ParseDestination(%q) = %v, %v; expected a.test and port %d", text, actual, err, expectedPort)
		}
	}
	for _, text := range []string{"a.test:99999", "http://a.test:99999", "http://user:password@a b"} {
		if _, _, err := ParseDestination(text); err == nil || strings.Contains(err.Error(), "password") {
			t.Errorf("ParseDestination(%q): %v, expected an error without the password", text, err)
		}
	}
}

func TestComputeFixAddsPattern(t *testing.T) {
	denial := settings.Verdict{Fix: settings.Fix{{Key: settings.AllowedHosts, Value: "a.test"}}}
	for _, text := range []string{"a.test", "*.a.test", "10.0.0.0/8"} {
		target, err := ParseTarget(text)
		if err != nil {
			t.Fatal(err)
		}
		fix, err := target.ComputeFix(denial)
		expected := settings.Fix{{Key: settings.AllowedHosts, Value: text}}
		if err != nil || !slices.Equal(fix, expected) {
			t.Errorf("fix %v (%v), expected %v", fix, err, expected)
		}
	}
}

func TestComputeFixRemovesOnlyExactRule(t *testing.T) {
	target, _ := ParseTarget("www.a.test")
	newBlockedVerdict := func(rule string) settings.Verdict {
		return settings.Verdict{
			Fix: settings.Fix{settings.NewRemoval(settings.Entry{Key: settings.BlockedHosts, Text: rule})},
		}
	}
	if fix, err := target.ComputeFix(newBlockedVerdict("www.a.test")); err != nil || len(fix) != 1 {
		t.Errorf("fix %v (%v), expected one removal", fix, err)
	}
	for expected, denial := range map[string]settings.Verdict{
		"blocked by a wider rule": newBlockedVerdict("*.a.test"),
		"cannot be allowed":       {},
		"is denied":               {Alternative: "use --publish"},
	} {
		_, err := target.ComputeFix(denial)
		clitest.ExpectContains(t, fmt.Sprint(err), expected)
	}
}

func TestExpandEditConvertsRelativePath(t *testing.T) {
	clitest.CreateProject(t)
	edit := settings.Edit{Op: settings.OpAdd, Key: settings.ReadOnlyPaths}
	edits, err := ExpandEdit(loadPolicy(t, policy.Options{}), policy.UserScope, edit, []string{"../data"})
	if err != nil || len(edits) != 1 || edits[0].Value != "~/data" {
		t.Errorf("edits %v (%v), expected one with ~/data", edits, err)
	}
}
