package autoexec

import "testing"

func TestKeyFilterAccepts(t *testing.T) {
	safe := &KeyFilter{Safe: []string{"theme", "projects/*/trust_level"}}
	unsafe := &KeyFilter{Unsafe: []string{"projects/*/mcpServers/**", "env/**"}}
	for _, test := range []struct {
		filter              *KeyFilter
		path, before, after string
		expected            bool
	}{
		{safe, "a.json", ``, `{"theme": "dark"}`, true},
		{safe, "a.json", `{"hook": "x"}`, "\ufeff{\r\n// comment\r\n\"hook\": \"x\", \"theme\": 1}", true},
		{safe, "a.json", `{"hook": "x"}`, `{"hook": "y"}`, false},
		{safe, "a.json", `{"deny": ["x"]}`, `{}`, false},
		{safe, "a.json", `{}`, `{"theme": {"command": "x"}}`, false},
		{safe, "a.json", `{}`, `{"projects/a/trust_level": 1}`, false},
		{safe, "a.json", `{}`, `{"theme": `, false},
		{safe, "a.toml", ``, "[projects.\"/a/b\"]\ntrust_level = \"trusted\"", true},
		{safe, "a.toml", ``, `notify = ["x"]`, false},
		{unsafe, "a.json", `{}`, `{"count": 1, "projects": {"/a/b": {"mcpServers": {}}}}`, true},
		{unsafe, "a.json", `{}`, `{"projects": {"/a/b": {"mcpServers": {"s": {"command": "x"}}}}}`, false},
		{unsafe, "a.json", `{}`, `{"env": "x"}`, false},
	} {
		if got := test.filter.Accepts(test.path, []byte(test.before), []byte(test.after)); got != test.expected {
			t.Errorf("%s to %s: got %t, expected %t", test.before, test.after, got, test.expected)
		}
	}
}
