package mdm

import "testing"

func TestToJSON(t *testing.T) {
	for body, expected := range map[string]string{
		`<key>sandbox.enabled</key><true/><key>sandbox.a.b</key><array><string>x</string></array>`:    `{"sandbox":{"a":{"b":["x"]},"enabled":true}}`,
		`<key>sandbox</key><dict><key>a</key><false/></dict><key>sandbox.b</key><integer>1</integer>`: `{"sandbox":{"a":false,"b":1}}`,
		`<key>sandbox</key><dict><key>a</key><false/></dict><key>sandbox.a</key><true/>`:              "",
		`<key>sandbox</key><true/><key>sandbox.a</key><true/>`:                                        "",
		`<key>unclosed`: "",
	} {
		actual, err := ToJSON([]byte(`<?xml version="1.0"?><plist version="1.0"><dict>` + body + `</dict></plist>`))
		if string(actual) != expected || (err != nil) != (expected == "") {
			t.Errorf("%s: got %s, %v; expected %q", body, actual, err, expected)
		}
	}
}
