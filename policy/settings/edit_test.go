package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func acceptEdit(Edit) error { return nil }

func TestEditsKeepCommentsAndOtherKeys(t *testing.T) {
	document, err := Parse([]byte("{\"model\": 1, \"sandbox\": {\n// comment\n\"enabled\": true}}"), sampleSource)
	requireNoError(t, err)
	edits := []Edit{
		{OpSet, Enabled, "false"},
		{OpSet, ProxyUser, "dev"},
		{OpAdd, PublishPorts, "8080"},
		{OpAdd, Secrets, "A=a.test"},
		{OpAdd, Secrets, "B=b.test"},
		{OpAdd, Secrets, "B=c.test"},
		{OpAdd, Secrets, "B=c.test"},
		{OpRemove, Secrets, "B=b.test"},
		{OpRemove, ProxyUser, ""},
	}
	for _, edit := range append(edits, Fix{{Key: SSHAgent}}.Edits()...) {
		document, err = document.Apply(edit, acceptEdit)
		requireNoError(t, err)
	}
	var actual []string
	for _, entry := range document.Entries {
		actual = append(actual, fmt.Sprintf("%s %t %s", entry.Key.ShortName(), entry.On, entry.Text))
	}
	expected := []string{
		"enabled false ", "publishPorts false 8080",
		"credentials.envVars false A=a.test", "credentials.envVars false B=c.test", "auth.sshAgent true ",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("entries = %q, expected %q", actual, expected)
	}
	text := string(document.Format())
	for _, part := range []string{"// comment", `"model"`, "[8080]"} {
		if !strings.Contains(text, part) {
			t.Errorf("expected %s in:\n%s", part, text)
		}
	}
}

func TestInvalidEditsAreRejected(t *testing.T) {
	validate := func(edit Edit) error {
		if edit.Value == "invalid" {
			return errors.New("rejected by the validator")
		}
		return nil
	}
	for edit, expected := range map[Edit]string{
		{OpSet, DeniedPaths, "a"}:       "use set for a single value",
		{OpAdd, Enabled, "true"}:        "use set for a single value",
		{OpSet, Enabled, "maybe"}:       "expected true or false",
		{OpSet, DevToolCaches, "other"}: "expected one of",
		{OpAdd, DeniedPaths, "\xe9"}:    "not UTF-8",
		{OpAdd, DeniedPaths, "invalid"}: "rejected by the validator",
		{OpRemove, DeniedPaths, "a"}:    "deniedPaths a is not in s.json",
		{OpRemove, Enabled, ""}:         "enabled is not in s.json",
	} {
		document, err := Parse([]byte(sample), sampleSource)
		requireNoError(t, err)
		if _, err := document.Apply(edit, validate); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%v: error = %v, expected %q", edit, err, expected)
		}
	}
}
