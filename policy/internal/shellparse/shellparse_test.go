package shellparse

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestListCallsParsesShellText(t *testing.T) {
	for text, expected := range map[string][][]string{
		`a x && b 'y z' | c "w"`:     {{"a", "x"}, {"b", "y z"}, {"c", "w"}},
		`cat "$HOME/f" $OTHER a\ b`:  {{"cat", "~/f", "", "a b"}},
		`a "x$HOME" >out <$IN`:       {{"a", ""}, {">", "out"}},
		`a $(b)`:                     {{"a", ""}, {"b"}},
		`timeout -k 1 5 X=1 a`:       {{"timeout", "-k", "1", "5", "X=1", "a"}, {"a"}},
		`eval a b`:                   {{"eval", "a", "b"}, {"a", "b"}},
		`sh script.sh`:               {{"sh", "script.sh"}, {"script.sh"}},
		"a\nif then":                 {{"a"}},
		"a <<END\nnot a call\nEND\n": {{"a"}},
	} {
		if actual := ListCalls([]string{"bash", "-lc", text})[1:]; !reflect.DeepEqual(actual, expected) {
			t.Errorf("calls of %q = %q, expected %q", text, actual, expected)
		}
	}
}

func TestListCallsBoundsNesting(t *testing.T) {
	if count := len(ListCalls(slices.Repeat([]string{"env"}, 100))); count != maxDepth+1 {
		t.Errorf("call count = %d, expected %d", count, maxDepth+1)
	}
}

func TestProgramNameOmitsDirectoryAndVersion(t *testing.T) {
	if actual := ProgramName([]string{"/usr/bin/python3.12", "x"}); actual != "python" {
		t.Errorf("ProgramName = %q, expected python", actual)
	}
}

func TestSummarizePrograms(t *testing.T) {
	for text, expected := range map[string]string{
		"a >out; a; $UNKNOWN; b": "a,b",
		"a; b; c; d; e":          "a,b,c,d",
		strings.Repeat("x", 50):  strings.Repeat("x", maxSummaryNameLength),
	} {
		if actual := SummarizePrograms([]string{"sh", "-c", text}); actual != expected {
			t.Errorf("summary of %q = %q, expected %q", text, actual, expected)
		}
	}
}
