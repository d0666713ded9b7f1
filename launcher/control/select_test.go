package control

import "testing"

func TestSelectIdentity(t *testing.T) {
	running := []Identity{
		{ID: "a", Name: "claude", Project: "/one"},
		{ID: "b", Name: "claude", Project: "/two"},
		{ID: "c", Name: "work", Project: "/two"},
	}
	for _, test := range []struct{ selector, projectRoot, expectedID string }{
		{"", "/one", "a"},
		{"", "/two", ""},
		{"", "/three", ""},
		{"claude", "/two", "b"},
		{"claude", "/three", ""},
		{"work", "/one", "c"},
		{"b", "/one", "b"},
		{"missing", "/one", ""},
	} {
		actual, err := selectIdentity(running, test.selector, test.projectRoot)
		if actual.ID != test.expectedID || (err != nil) != (test.expectedID == "") {
			t.Errorf("%+v: selected %q, error %v", test, actual.ID, err)
		}
	}
}
