package netrule

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

var testHostNetwork = HostNetwork{
	Prefixes: mustParsePrefixes("192.168.1.5/24", "2001:db8:77::5/64"),
	Search:   []string{"corp.test"},
}

var testKeys = map[string]settings.Key{
	"allow": settings.AllowedHosts, "local": settings.AllowedLocalHosts, "block": settings.BlockedHosts,
	"internet": settings.AllowOutbound, "lan": settings.AllowLocalNetwork,
	"url": settings.ProxyURL, "pac": settings.ProxyPAC, "noProxy": settings.NoProxy,
	"user": settings.ProxyUser, "password": settings.ProxyPassword,
}

// parseEntries parses words of the form KEY=VALUE, with the keys of testKeys. A boolean is on or off.
func parseEntries(text string, origin settings.Origin) []settings.Entry {
	var entries []settings.Entry
	for _, word := range strings.Fields(text) {
		name, value, _ := strings.Cut(word, "=")
		entry := settings.Entry{Key: testKeys[name], On: value == "on", Source: settings.Source{Origin: origin}}
		if value != "on" && value != "off" {
			entry.Text = value
		}
		entries = append(entries, entry)
	}
	return entries
}

func newConfig(entries []settings.Entry) Config {
	config := Config{Settings: &settings.Settings{}, HostNetwork: testHostNetwork}
	config.Settings.Add(entries...)
	return config
}

func compileConfig(t testing.TB, config Config) *RuleSet {
	t.Helper()
	rules, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// compileRules compiles text, in the format of parseEntries.
func compileRules(t testing.TB, text string) *RuleSet {
	t.Helper()
	return compileConfig(t, newConfig(parseEntries(text, settings.FromUser)))
}

// newTCPDestination parses hostPort. If resolvedAddr is not empty, it is the address that the name resolved to.
func newTCPDestination(t testing.TB, hostPort, resolvedAddr string) Destination {
	t.Helper()
	dst, err := ParseDestination(TCP, hostPort)
	if err != nil {
		t.Fatal(err)
	}
	if resolvedAddr != "" {
		dst.Addr = netip.MustParseAddr(resolvedAddr)
	}
	return dst
}

func chooseRandom[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}
