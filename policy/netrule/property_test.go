package netrule

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func generateAddr(random *rand.Rand) netip.Addr {
	addr := netip.MustParseAddr(chooseRandom(random,
		"10.0.0.0", "127.0.0.0", "169.254.169.252", "192.168.1.0", "203.0.113.0", "223.255.255.254",
		"2001:db8::", "2001:db8:77::", "fd00:ec2::252", "64:ff9b::a00:0", "2002:cb00:7100::", "::ffff:10.0.0.0", "::",
	))
	for range random.IntN(5) {
		addr = addr.Next()
	}
	return addr
}

func generateEntries(random *rand.Rand, withNames bool) []settings.Entry {
	text := chooseRandom(random, "", "", "internet=off") + chooseRandom(random, " lan=on", " lan=off")
	for _, key := range []string{"allow", "local", "block"} {
		for range random.IntN(3) {
			addr := generateAddr(random)
			prefix := netip.PrefixFrom(addr, addr.BitLen()-chooseRandom(random, 1, 2, 8))
			rule := chooseRandom(random, addr.String(), prefix.String(), "localhost")
			if withNames && random.IntN(2) == 0 {
				rule = chooseRandom(random, "a.test", "*.a.test", "b.test", "*")
			}
			text += " " + key + "=" + chooseRandom(random, rule, rule, fmt.Sprintf("[%s]:%d", rule, 1+random.IntN(2)))
		}
	}
	return parseEntries(text, settings.FromUser)
}

func TestDatagramRulesAgreeWithTheDecision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		entries := generateEntries(random, random.IntN(8) == 0)
		rules := compileConfig(t, newConfig(entries))
		datagramRules := rules.DatagramRules()
		for range 200 {
			dst := Destination{Protocol: UDP, Addr: generateAddr(random), Port: uint16(random.IntN(4))}
			if dst.Addr.Is4In6() {
				continue // the kernel sends these as IPv4
			}
			var matches []bool
			for _, rule := range datagramRules {
				inRange := rule.From.Compare(dst.Addr) <= 0 && dst.Addr.Compare(rule.To) <= 0
				if inRange && (rule.Port == 0 || rule.Port == dst.Port) {
					matches = append(matches, rule.Allow)
				}
			}
			byFirstMatch := len(matches) > 0 && matches[0]
			byDenialsFirst := len(matches) > 0 && !slices.Contains(matches, false)
			if expected := rules.Decide(dst); byFirstMatch != expected.Allowed || byDenialsFirst != expected.Allowed {
				t.Fatalf("%v: %s matches %v, expected %+v", entries, dst, matches, expected)
			}
		}
	}
}

func applyFix(entries []settings.Entry, fix settings.Fix) []settings.Entry {
	entries = slices.Clone(entries)
	for _, change := range fix {
		if change.RemoveFrom == nil {
			entries = append(entries, settings.Entry{Key: change.Key, Text: change.Value, On: true})
			continue
		}
		entries = slices.DeleteFunc(entries, func(entry settings.Entry) bool {
			return entry.Key == change.Key && entry.Text == change.Value
		})
	}
	return entries
}

func TestFixAllowsDestinationWithoutNewDenials(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	generateDestination := func() Destination {
		return Destination{
			Protocol: TCP,
			Name:     chooseRandom(random, "", "a.test", "x.a.test", "b.test"),
			Addr:     canonicalizeAddr(generateAddr(random)),
			Port:     uint16(1 + random.IntN(3)),
		}
	}
	for range 3000 {
		entries := generateEntries(random, true)
		dst := generateDestination()
		config := newConfig(entries)
		before := compileConfig(t, config)
		after := before
		// Each blocked host needs a fix of its own.
		for range len(config.Settings.List(settings.BlockedHosts)) + 1 {
			entries = applyFix(entries, after.Decide(dst).Fix)
			after = compileConfig(t, newConfig(entries))
		}
		if verdict := after.Decide(dst); !verdict.Allowed {
			t.Fatalf("%v: %+v: %+v, expected it to be allowed", entries, dst, verdict)
		}
		if other := generateDestination(); before.Decide(other).Allowed && !after.Decide(other).Allowed {
			t.Fatalf("%v: the fix for %+v denied %+v, expected it to stay allowed", entries, dst, other)
		}
	}
}
