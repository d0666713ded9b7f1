package settings

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `{
  "sandbox": {"userPolicy": {
    "filesystem": {"deniedPaths": ["é"]},
    "network": {"allowOutbound": false}}}
}`

var sampleSource = Source{Origin: FromUser, Name: "s.json"}

func TestParseAcceptsEditorEncodings(t *testing.T) {
	expected := []Entry{
		{Key: DeniedPaths, Text: "é", Source: Source{FromUser, "s.json", 3}},
		{Key: AllowOutbound, Source: Source{FromUser, "s.json", 4}},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	requireNoError(t, err)
	for name, text := range map[string]string{
		"clean": sample, "BOM": "\ufeff" + sample, "UTF-16": utf16, "CRLF": strings.ReplaceAll(sample, "\n", "\r\n"),
		"comments":        "/* [[[ */" + sample + " // last",
		"trailing commas": strings.NewReplacer("]", ",]", "false", "false,").Replace(sample),
		"other keys":      strings.Replace(sample, `"sandbox": {`, `"model": [1], "sandbox": {"learningMode": 1,`, 1),
	} {
		if document, err := Parse([]byte(text), sampleSource); err != nil || !reflect.DeepEqual(document.Entries, expected) {
			t.Errorf("%s: got %+v, %v; expected the entries %+v", name, document, err, expected)
		}
	}
	for _, text := range []string{"", "// nothing yet", "{}"} {
		if document, err := Parse([]byte(text), sampleSource); err != nil || len(document.Entries) > 0 {
			t.Errorf("%q: error = %v, expected an empty document", text, err)
		}
	}
}

func TestChoiceIgnoresCaseAndWhitespace(t *testing.T) {
	document, err := Parse([]byte(`{"sandbox": {"devToolCaches": " Private "}}`), sampleSource)
	requireNoError(t, err)
	if actual := document.Entries[0].Text; actual != PrivateCaches {
		t.Errorf("devToolCaches is %q, expected %q", actual, PrivateCaches)
	}
}

func TestParseRejectsInvalidFiles(t *testing.T) {
	for text, expected := range map[string]string{
		"{\n\"sandbox\": {,}}": "s.json:2: not JSON",
		`[]`:                   "expected an object",
		`{"Sandbox": {}}`:      `named "sandbox"`,
		`{"userPolicy": {}}`:   "belongs at sandbox.userPolicy",
		`{" sandbox ": {}}`:    `named "sandbox"`,
		`{"blockedHosts": []}`: "belongs at sandbox.userPolicy.network.blockedHosts",
		`{"network": {}}`:      "belongs at sandbox.userPolicy.network",
		`{"sandbox": true}`:    "sandbox: expected an object",

		`{"sandbox": {}, "sandbox": {}}`:                                  "twice",
		`{"sandbox": {"enabled": true, "enabled": false}}`:                "twice",
		`{"sandbox": {"Enabled": true}}`:                                  `the nearest is "enabled"`,
		`{"sandbox": {"deniedPaths": []}}`:                                `the nearest is "userPolicy.filesystem.deniedPaths"`,
		`{"sandbox": {"enabled": "false"}}`:                               "expected true or false",
		`{"sandbox": {"userPolicy": {"network": {"blockedHosts": "a"}}}}`: "expected a list",
		`{"sandbox": {"userPolicy": {"network": {"blockedHosts": [1]}}}}`: "expected a string",
		`{"sandbox": {"credentials": {"envVars": {"A": ["a.test"]}}}}`:    "injectHosts",
		strings.Repeat("[", 1<<20):                                        "nested deeper",
		strings.Replace(sample, "é", "\xe9", 1):                           "s.json:3: deniedPaths: the text is not UTF-8",
	} {
		if _, err := Parse([]byte(text), sampleSource); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60s: got %v, expected %q", text, err, expected)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse([]byte(text), sampleSource); err != nil && !strings.HasPrefix(err.Error(), "s.json") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
