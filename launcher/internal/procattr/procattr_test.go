package procattr

import (
	"slices"
	"testing"
)

func TestDiffClampsToInheritedHardLimit(t *testing.T) {
	newLimits := func(soft, hard uint64) []Limit {
		return []Limit{{Name: "RLIMIT_NOFILE", Resource: 7, Soft: soft, Hard: hard}}
	}
	cases := []struct {
		name             string
		caller, expected []Limit
		warningCount     int
	}{
		{"equal", newLimits(100, 200), nil, 0},
		{"lower", newLimits(50, 60), newLimits(50, 60), 0},
		{"higher soft limit", newLimits(200, 200), newLimits(200, 200), 0},
		{"higher hard limit", newLimits(100, 900), nil, 0},
		{"soft limit above the hard limit", newLimits(800, 900), newLimits(200, 200), 1},
	}
	for _, c := range cases {
		changes, warnings := Diff(Attributes{Limits: newLimits(100, 200)}, Attributes{Limits: c.caller})
		if !slices.Equal(changes.Limits, c.expected) || len(warnings) != c.warningCount {
			t.Errorf("%s: Diff = %v, %q; expected %v and %d warnings",
				c.name, changes.Limits, warnings, c.expected, c.warningCount)
		}
	}
}

func TestDiffReportsLowerNiceValue(t *testing.T) {
	changes, warnings := Diff(Attributes{Nice: 5}, Attributes{})
	if !changes.IsEmpty() || len(warnings) != 1 {
		t.Errorf("Diff = %+v, %q; expected no change and one warning", changes, warnings)
	}
}
