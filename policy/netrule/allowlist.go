package netrule

import (
	"slices"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Allowlist is one source's bound on a host list of the user's. It grants nothing.
type Allowlist struct {
	Source  settings.Source
	Entries []settings.Entry
}

type compiledAllowlist struct {
	*hostList
	source settings.Source
}

func compileAllowlists(allowlists []Allowlist) ([]compiledAllowlist, error) {
	var compiled []compiledAllowlist
	for _, input := range allowlists {
		list, err := newHostList(input.Entries, allowlist)
		if err != nil {
			return nil, err
		}
		compiled = append(compiled, compiledAllowlist{list, input.Source})
	}
	return compiled, nil
}

func omitEmpty(allowlists []Allowlist) []Allowlist {
	return slices.DeleteFunc(slices.Clone(allowlists), func(list Allowlist) bool { return len(list.Entries) == 0 })
}

// MayIntersect reports whether some destination could match both entry, of allowedHosts or allowedLocalHosts, and the
// managed list allowlistEntries. It only selects warnings, so it reports true for a pattern and for invalid input.
func MayIntersect(entry settings.Entry, allowlistEntries []settings.Entry) bool {
	if entry.Key != settings.AllowedLocalHosts && len(allowlistEntries) == 0 {
		return true
	}
	rule, _, err := parseHostRule(entry)
	if err != nil || rule.Subdomains || (rule.Name == "" && !rule.Prefix.IsSingleIP()) {
		return true
	}
	list, err := newHostList(allowlistEntries, allowlist)
	if err != nil {
		return true
	}
	dst := Destination{Protocol: DNS, Name: rule.Name, Addr: rule.Prefix.Addr()}
	if rule.Name != "" {
		return list.mayMatch(dst)
	}
	return list.match(dst) != nil
}

// findUnmatched returns the first of lists that dst does not match, or nil.
func findUnmatched(lists []compiledAllowlist, dst Destination) *compiledAllowlist {
	for index := range lists {
		if lists[index].match(dst) == nil {
			return &lists[index]
		}
	}
	return nil
}

// findUnmatchedAllowedHosts returns the first managed or untrusted allowedHosts that dst does not match, or nil.
func (r *RuleSet) findUnmatchedAllowedHosts(dst Destination) *compiledAllowlist {
	if list := findUnmatched(r.managedAllowedHosts, dst); list != nil {
		return list
	}
	return findUnmatched(r.projectAllowedHosts, dst)
}

// denyUnlisted returns the verdict on dst, which does not match the list. No flag or other file can allow it.
func (l *compiledAllowlist) denyUnlisted(dst Destination) settings.Verdict {
	verdict := settings.Verdict{Reason: "not in allowedHosts", Source: l.rules[0].Source}
	if verdict.Source.Origin == settings.FromProject {
		verdict.Alternative = "add " + textutil.QuoteWords(dst.Host()) + " to allowedHosts in " + verdict.Source.Name
	}
	return verdict
}

// dropIneffectiveFix removes verdict.Fix if managed settings or an untrusted project's allowedHosts would still
// deny dst after it. The result then names that rule.
func (r *RuleSet) dropIneffectiveFix(dst Destination, verdict settings.Verdict) settings.Verdict {
	for _, change := range verdict.Fix {
		switch {
		case change.RemoveFrom != nil && change.RemoveFrom.Origin == settings.FromManaged:
			verdict.Fix = nil
		case change.Key == settings.AllowOutbound && r.allowOutbound.Source.Origin == settings.FromManaged:
			return decideByBool(r.allowOutbound)
		case change.Key == settings.AllowOutbound || change.Key == settings.AllowedHosts:
			if unmatched := r.findUnmatchedAllowedHosts(dst); unmatched != nil {
				return unmatched.denyUnlisted(dst)
			}
		case change.Key == settings.AllowedLocalHosts:
			unmatched := findUnmatched(r.managedLocalHosts, dst)
			if unmatched == nil {
				continue
			}
			verdict.Fix = nil
			if verdict.Source.Origin != settings.FromManaged {
				verdict.Reason += "; allowedLocalHosts is limited to other hosts"
				verdict.Source = unmatched.source
			}
		}
	}
	return verdict
}
