package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func TestExportSettingsOmitsSecretsAndThisMachine(t *testing.T) {
	project := t.TempDir()
	loaded, err := Load(Options{
		Dir:        project,
		Environ:    []string{"HOME=" + t.TempDir()},
		AllowHosts: []string{"api.example.test"},
		Deny:       []string{project + "/secret", "**/*.pem"},
		ReadWrite:  []string{"/srv"},
		Env:        []string{"API_TOKEN=real-value", "CI=1"},
		Upstream:   "http://proxy.example.test:3128",
	})
	if err != nil {
		t.Fatal(err)
	}
	data, err := loaded.ExportSettings(false)
	for text, expected := range map[string]bool{
		`"api.example.test"`: true, `"secret"`: true, `"**/*.pem"`: true, `"API_TOKEN"`: true, `"CI=1"`: true,
		"real-value": false, "/srv": false, "proxy": false, project: false,
	} {
		if err != nil || strings.Contains(string(data), text) != expected {
			t.Errorf("%s: expected %t in %s (%v)", text, expected, data, err)
		}
	}
}

func TestBoundEntriesAllowNoMoreThanEitherList(t *testing.T) {
	newEntries := func(texts string) (entries []settings.Entry) {
		for text := range strings.FieldsSeq(texts) {
			entries = append(entries, settings.Entry{Key: settings.AllowedHosts, Text: text})
		}
		return entries
	}
	for _, test := range []struct{ own, bound, expected string }{
		{"", "a.test", "a.test"},
		{"a.test b.test", "a.test", "a.test a.test"},
		{"x.a.test", "*.a.test", "x.a.test"},
		{"*.a.test", "x.a.test", "x.a.test"},
		{"a.test", "a.test:443", "a.test:443"},
	} {
		got := boundEntries(newEntries(test.own), settings.AllowedHosts, newEntries(test.bound))
		if !slices.Equal(got, newEntries(test.expected)) {
			t.Errorf("%q under %q: got %v, expected %q", test.own, test.bound, got, test.expected)
		}
	}
	got := boundEntries(newEntries("b.test"), settings.AllowedHosts, newEntries("a.test"))
	if !slices.Contains(got, settings.Entry{Key: settings.AllowOutbound}) {
		t.Errorf("got %v for disjoint lists, expected allowOutbound to be off", got)
	}
}
