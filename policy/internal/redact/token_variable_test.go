package redact

import (
	"slices"
	"testing"
)

func TestListTokenVariables(t *testing.T) {
	bound := []TokenVariable{{Name: "T1", RegistryURL: "https://r.test/"}}
	for _, test := range []struct {
		format   Format
		text     string
		expected []TokenVariable
	}{
		{Npmrc, "//r.test/:_authToken = ${T1} ; comment\r\n", bound},
		{Npmrc, "//r.test/:_authToken=${T1?}", bound},
		{Npmrc, "_authToken=${T1}", []TokenVariable{{Name: "T1"}}},
		{Npmrc, "cache=${T1}\n//r.test/:_authToken=literal\n//s.test/:_authToken=${A}${B}", nil},
		{YarnBerryConfig, "npmRegistries:\n  //r.test/:\n    npmAuthToken: ${T1:-}", bound},
		{Bunfig, "[install.scopes]\nacme = { url = 'https://r.test/', token = '$T1' }", bound},
	} {
		document, err := Parse(test.format, test.text)
		if err != nil {
			t.Fatal(err)
		}
		if actual := document.ListTokenVariables(); !slices.Equal(actual, test.expected) {
			t.Errorf("ListTokenVariables(%q) = %v, expected %v", test.text, actual, test.expected)
		}
	}
}

func TestVariableRetainsCredentialDirectory(t *testing.T) {
	for value, expected := range map[string]bool{"/home/dev/store": true, "hunter2": false} {
		if _, isRetained := Variable("UV_CREDENTIALS_DIR", value, nil); isRetained != expected {
			t.Errorf("Variable(UV_CREDENTIALS_DIR, %q): isRetained = %v, expected %v", value, isRetained, expected)
		}
	}
}
