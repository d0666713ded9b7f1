package netrule

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func TestDecide(t *testing.T) {
	cases := []struct {
		rules, hostPort, resolvedAddr string
		expected                      bool
	}{
		{"allow=*.a.test", "x.y.a.test:1", "203.0.113.1", true},
		{"allow=*.a.test", "a.test:1", "203.0.113.1", false},
		{"allow=a.test", "x.a.test:1", "203.0.113.1", false},
		{"allow=a.test:443", "a.test:443", "203.0.113.1", true},
		{"allow=a.test:443", "a.test:80", "203.0.113.1", false},
		{"allow=a.test", "a.test:1", "10.0.0.1", false},
		{"allow=[2001:db8::/32]:22", "[2001:db8::1]:22", "", true},
		{"block=a.test", "x.a.test:1", "203.0.113.1", false},
		{"block=a.test", "xa.test:1", "203.0.113.1", true},
		{"block=203.0.113.0/24", "a.test:1", "64:ff9b::cb00:7101", false},
		{"block=localhost lan=on", "127.0.0.2:1", "", false},
		{"block=10.0.0.1 local=10.0.0.1", "10.0.0.1:1", "", false},
		{"internet=off lan=on", "10.0.0.1:1", "", true},
		{"local=a.test internet=off", "a.test:1", "203.0.113.1", false},
		{"local=localhost:5432", "[::1]:5432", "", true},
		{"local=localhost:5432", "127.0.0.1:5433", "", false},
		{"lan=on allow=a.test", "127.0.0.1:1", "", true},
		{"lan=on local=* local=169.254.0.0/16 local=meta.test", "meta.test:80", "169.254.169.254", false},
		{"local=169.254.169.254", "169.254.169.254:80", "", true},
	}
	for _, c := range cases {
		verdict := compileRules(t, c.rules).Decide(newTCPDestination(t, c.hostPort, c.resolvedAddr))
		if verdict.Allowed != c.expected {
			t.Errorf("%s: %s (%s): %+v, expected Allowed = %t", c.rules, c.hostPort, c.resolvedAddr, verdict, c.expected)
		}
	}
}

func TestDecideNameAllowsOnlyUsefulLookups(t *testing.T) {
	const allNames = "a.test b.test nas x.corp.test"
	for text, expected := range map[string]string{
		"":                            allNames,
		"internet=off":                "",
		"internet=off lan=on":         "nas x.corp.test",
		"internet=off lan=on allow=*": "nas x.corp.test",
		"allow=0.0.0.0/0":             "",
		"allow=*.corp.test":           "nas x.corp.test",
		"block=a.test":                "b.test nas x.corp.test",

		"internet=off local=a.test local=* local=10.0.0.0/8": "a.test",
	} {
		rules := compileRules(t, text)
		var allowedNames []string
		for _, name := range strings.Fields(allNames) {
			candidates := testHostNetwork.ExpandSearchDomains(newTCPDestination(t, name+":1", ""))
			if slices.ContainsFunc(candidates, func(dst Destination) bool { return rules.DecideName(dst).Allowed }) {
				allowedNames = append(allowedNames, name)
			}
		}
		if actual := strings.Join(allowedNames, " "); actual != expected {
			t.Errorf("%s: lookups of %q, expected %q", text, actual, expected)
		}
	}
}

func TestDecideUnresolvedClassifiesByName(t *testing.T) {
	rules := compileRules(t, "block=b.test")
	for name, expected := range map[string]bool{"a.test": true, "b.test": false, "nas": false, "x.corp.test": false} {
		if verdict := rules.DecideUnresolved(newTCPDestination(t, name+":1", "")); verdict.Allowed != expected {
			t.Errorf("%s: %+v, expected Allowed = %t", name, verdict, expected)
		}
	}
}

func TestAllowlistsBoundGrantsAndDropIneffectiveFixes(t *testing.T) {
	config := newConfig(parseEntries("allow=*.test local=10.0.0.0/8", settings.FromUser))
	config.Settings.Add(parseEntries("block=e.test", settings.FromManaged)...)
	config.Settings.Untrusted.Allowlists = [][]settings.Entry{
		parseEntries("allow=a.test allow=c.test", settings.FromProject),
	}
	config.ManagedAllowedHosts = []Allowlist{
		{},
		{Entries: parseEntries("allow=a.test allow=b.test", settings.FromManaged)},
	}
	config.ManagedLocalHosts = []Allowlist{
		{
			Source:  settings.Source{Origin: settings.FromManaged},
			Entries: parseEntries("local=10.0.0.1", settings.FromManaged),
		},
	}
	rules := compileConfig(t, config)
	cases := []struct {
		name, addr      string
		expectedAllowed bool
		expectedOrigin  settings.Origin
	}{
		{"a.test", "203.0.113.1", true, settings.FromUser},
		{"b.test", "203.0.113.1", false, settings.FromProject},
		{"c.test", "203.0.113.1", false, settings.FromManaged},
		{"e.test", "203.0.113.1", false, settings.FromManaged},
		{"nas", "10.0.0.1", true, settings.FromUser},
		{"nas", "10.0.0.2", false, settings.FromManaged},
	}
	for _, c := range cases {
		verdict := rules.Decide(newTCPDestination(t, c.name+":1", c.addr))
		if verdict.Allowed != c.expectedAllowed || verdict.Source.Origin != c.expectedOrigin || verdict.Fix != nil {
			t.Errorf("verdict %+v, expected %+v and no fix", verdict, c)
		}
	}
}

func TestMayIntersect(t *testing.T) {
	cases := []struct {
		entry, allowlist string
		expected         bool
	}{
		{"allow=a.test", "allow=a.test:443", true},
		{"allow=a.test", "allow=b.test", false},
		{"allow=a.test", "allow=203.0.113.0/24", true},
		{"allow=*.a.test", "allow=b.test", true},
		{"allow=a.test", "", true},
		{"local=nas", "", false},
		{"local=10.0.0.1", "local=10.0.0.0/8", true},
		{"local=10.0.0.1", "local=10.1.0.0/16", false},
	}
	for _, c := range cases {
		actual := MayIntersect(parseEntries(c.entry, settings.FromUser)[0], parseEntries(c.allowlist, settings.FromManaged))
		if actual != c.expected {
			t.Errorf("MayIntersect(%q, %q) = %t, expected %t", c.entry, c.allowlist, actual, c.expected)
		}
	}
}

func TestDerivedRulesLeaveTheOriginalUnchanged(t *testing.T) {
	original := compileRules(t, "")
	dst := newTCPDestination(t, "a.test:443", "203.0.113.1")
	unknown := original.WithHostNetworkError(errors.New("no descriptor"))
	for rules, expected := range map[*RuleSet]bool{original: true, unknown: false} {
		for _, verdict := range []settings.Verdict{rules.Decide(dst), rules.DecideName(dst), rules.DecideUnresolved(dst)} {
			if verdict.Allowed != expected {
				t.Errorf("%+v, expected Allowed = %t", verdict, expected)
			}
		}
	}
	onLink := original.WithHostNetwork(HostNetwork{OnLink: mustParsePrefixes("203.0.113.0/24")})
	if onLink.Classify(dst) != ClassLocal || original.Classify(dst) != ClassInternet {
		t.Errorf("classes %s and %s, expected local and internet", onLink.Classify(dst), original.Classify(dst))
	}
	if original.WithHostNetwork(original.HostNetwork()) != original {
		t.Error("an unchanged host network gave new rules, expected the same pointer")
	}
}

func TestNameRulesDisableDatagrams(t *testing.T) {
	for text, expected := range map[string]bool{"local=localhost:5432": false, "local=localhost:5432 local=nas": true} {
		rules := compileRules(t, text)
		hasNote := strings.Contains(strings.Join(rules.Notes(), ""), "has the name nas")
		actual := []bool{hasNote, rules.NeedsNames(), rules.HasHostRules(), rules.DatagramRules() == nil}
		if slices.Contains(actual, !expected) {
			t.Errorf("%s: note, NeedsNames, HasHostRules, no datagrams = %v, expected all %t", text, actual, expected)
		}
	}
}

func TestLoopbackPorts(t *testing.T) {
	cases := []struct {
		rules              string
		expectedDefault    bool
		expectedExceptions []uint16
	}{
		{"local=10.0.0.1:22", false, nil},
		{"local=localhost:5432", false, []uint16{5432}},
		{"lan=on block=localhost:22", true, []uint16{22}},
	}
	for _, c := range cases {
		rules := compileRules(t, c.rules)
		allowedByDefault, exceptions := rules.LoopbackPorts()
		if allowedByDefault != c.expectedDefault || !slices.Equal(exceptions, c.expectedExceptions) {
			t.Errorf("default %t, exceptions %v, expected %+v", allowedByDefault, exceptions, c)
		}
		expected := c.expectedExceptions != nil
		if actual := rules.MayAllowLoopback(); actual != expected {
			t.Errorf("%s: MayAllowLoopback = %t, expected %t", c.rules, actual, expected)
		}
	}
}
