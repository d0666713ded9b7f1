package policy

import (
	"reflect"
	"testing"
)

func TestOptionsSurviveGob(t *testing.T) {
	cases := []Options{{}, {Environ: []string{}}, {Dir: "/caf\xe9", Deny: []string{"caf\xe9", "\xff"}}}
	for key := range new(Options).Booleans() {
		for _, value := range []bool{false, true} {
			var options Options
			*options.Booleans()[key] = new(value)
			cases = append(cases, options)
		}
	}
	for _, expected := range cases {
		encoded, err := expected.GobEncode()
		requireNoError(t, err)
		var actual Options
		requireNoError(t, actual.GobDecode(encoded))
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("decoded %+v, expected %+v", actual, expected)
		}
	}
}
