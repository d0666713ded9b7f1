package settings

import (
	"cmp"

	"github.com/sluice/sluice/policy/textutil"
)

// Verdict is the result of a path decision or a destination decision.
type Verdict struct {
	Allowed bool `json:"allowed"`
	// Reason names the deciding rule, as in "not in allowedHosts".
	Reason string `json:"reason"`
	Source Source `json:"source"`
	Fix    Fix    `json:"fix,omitempty"`
	// Alternative describes a manual remedy for a denial that has no Fix.
	Alternative string `json:"alternative,omitempty"`
}

// Why returns the reason with its source.
func (v Verdict) Why() string { return v.Reason + " " + v.Source.Label() }

// Hint describes how to allow a denied access for one run and permanently, or returns "".
// target is the argument for `sluice allow`, or "" for a path.
func (v Verdict) Hint(target string) string {
	if len(v.Fix) == 0 {
		return v.Alternative
	}
	singleRunHint := v.Fix.String()
	last := v.Fix[len(v.Fix)-1]
	switch {
	case v.Fix.Flags() == nil || v.Source.IsSingleRun():
		return singleRunHint
	case target != "":
		return singleRunHint + ", or save it: sluice allow " + textutil.QuoteWords(cmp.Or(last.Value, target))
	case len(v.Fix) == 1:
		return singleRunHint + ", or save it: sluice config add " + textutil.QuoteWords(last.Key.ShortName(), last.Value)
	}
	return singleRunHint
}
