package version

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestFormatVersion(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef0123"}
	for expected, buildSettings := range map[string][]debug.BuildSetting{
		Number:                         nil,
		Number + "+0123456789ab":       {revision, {Key: "vcs.modified", Value: "false"}},
		Number + "+0123456789ab.dirty": {revision, {Key: "vcs.modified", Value: "true"}},
	} {
		if actual := formatVersion(buildSettings); actual != expected {
			t.Errorf("formatVersion(%v) = %q, expected %q", buildSettings, actual, expected)
		}
	}
	if actual := String(); !strings.HasPrefix(actual, Number) {
		t.Errorf("String() = %q, expected the prefix %q", actual, Number)
	}
}
