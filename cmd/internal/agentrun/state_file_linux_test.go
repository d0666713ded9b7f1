package agentrun

import (
	"encoding/json"
	"testing"
)

func TestMergeObjectsKeepsChangesOfBothSides(t *testing.T) {
	for _, test := range []struct{ initial, inside, outside, expected string }{
		{`{}`, `{"a":1}`, `{"b":9007199254740993}`, `{"a":1,"b":9007199254740993}`},
		{`{}`, `{"p":{"a":1}}`, `{"p":{"b":2}}`, `{"p":{"a":1,"b":2}}`},
		{`{"a":0}`, `{"a":1}`, `{"a":2}`, `{"a":2}`},
		{`{"a":0,"b":0}`, `{"b":0}`, `{"a":0}`, `{}`},
		{`{"a":0}`, `{}`, `{"a":2}`, `{"a":2}`},
	} {
		decode := func(text string) jsonObject {
			object, err := decodeObject([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			return object
		}
		actual, err := json.Marshal(mergeObjects(decode(test.initial), decode(test.inside), decode(test.outside)))
		if err != nil || string(actual) != test.expected {
			t.Errorf("mergeObjects for %+v = %s, %v", test, actual, err)
		}
	}
}
