package e2e

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/lab"
)

// A cell is one way to reach one host under one policy.
type matrixCase struct {
	internet, lan bool
	rules         ruleSet
	inbound       string
	form          int // indexes a host's spellings: name, IPv4, IPv6
	host          lab.Host
}

// A ruleSet lists each host by some of its spellings and not by others.
type ruleSet struct {
	name   string
	flag   string
	listed []string
}

var ruleSets = []ruleSet{
	{name: "none"},
	{"allowlist", "--allow-host", []string{"example.test", "2001:db8:1::/48", "192.168.77.10"}},
	{"allowlist of addresses", "--allow-host", []string{"203.0.113.0/24", "fd77::10"}},
	{"blocklist", "--block-host", []string{"example.test", "fd77::10", "::1"}},
	{"blocklist of addresses", "--block-host", []string{"203.0.113.10", "192.168.77.0/24"}},
}

// listedForms says, by hand, which spellings (name, IPv4, IPv6) each set matches. Names resolve to IPv4.
var listedForms = map[string]map[lab.Host][3]bool{
	"allowlist": {lab.Internet: {true, false, true}, lab.LAN: {true, true, false}},
	"allowlist of addresses": {
		lab.Internet: {false, true, false},
		lab.LAN:      {true, false, true},
	}, // an address rule causes no lookup
	"blocklist": {
		lab.Internet: {true, false, false},
		lab.LAN:      {false, false, true},
		lab.Loopback: {false, false, true},
	},
	"blocklist of addresses": {lab.Internet: {true, true, false}, lab.LAN: {true, true, false}},
}

// isExpectedAllowed restates the destination decision, without the policy package.
func (c matrixCase) isExpectedAllowed() bool {
	listed := listedForms[c.rules.name][c.host][c.form]
	if c.rules.name == "allowlist of addresses" && c.host == lab.LAN && c.form == 0 {
		listed = false // it may be looked up, but its answer is not the listed IPv6 address
	}
	nameRules := c.rules.name == "allowlist" || c.rules.name == "blocklist"
	switch {
	case c.host == lab.Loopback && c.inbound == "direct": // a mirror leads to whichever loopback address is allowed
		return c.lan
	case c.rules.flag == "--block-host" && listed:
		return false
	case c.inbound == "udp" && (nameRules || c.host == lab.Loopback):
		return false
	case c.host == lab.Loopback:
		return c.lan
	case c.rules.flag == "--allow-host" && !listed:
		return false
	case c.host == lab.LAN:
		return c.lan
	}
	return c.internet
}

// mayLookUp reports whether some answer for the name could have been allowed.
func (c matrixCase) mayLookUp() bool {
	if c.form != 0 || c.host == lab.Loopback || (c.rules.name == "blocklist" && c.host == lab.Internet) {
		return false
	}
	if c.rules.flag != "--allow-host" {
		return c.internet || (c.lan && c.host == lab.LAN)
	}
	if c.host == lab.LAN {
		return c.lan
	}
	return c.rules.name == "allowlist" && (c.internet || c.lan)
}

func (c matrixCase) buildArgs() []string {
	args := []string{"run", fmt.Sprint("--internet=", c.internet), fmt.Sprint("--lan=", c.lan)}
	for _, rule := range c.rules.listed {
		args = append(args, c.rules.flag, rule)
	}
	port := lab.WebPort
	if c.inbound == "udp" {
		port = lab.EchoPort
	}
	forms := []string{c.host.Name, c.host.V4.String(), c.host.V6.String()}
	host := forms[c.form]
	return append(args, "--", "probe", "reach", c.inbound, net.JoinHostPort(host, strconv.Itoa(port)))
}

func TestMatrix(t *testing.T) {
	u := newUser(t)
	for _, rules := range ruleSets {
		t.Run(rules.name, func(t *testing.T) {
			for switches := range 4 {
				for _, inbound := range []string{"connect", "http", "socks", "direct", "udp"} {
					for _, host := range []lab.Host{lab.Internet, lab.LAN, lab.Loopback} {
						for form := range 3 {
							checkMatrixCase(t, u, matrixCase{switches&1 != 0, switches&2 != 0, rules, inbound, form, host})
						}
					}
				}
			}
		})
	}
}

func checkMatrixCase(t *testing.T, u lab.User, c matrixCase) {
	since := testLab.CaptureTraffic()
	r := runCommand(t, u.Command("sluice", c.buildArgs()...))
	saw := func(host string) bool {
		return slices.ContainsFunc(since(), func(s lab.TrafficRecord) bool { return s.Host == host })
	}
	ownLoopback := c.host == lab.Loopback && c.inbound == "udp"
	var problem string
	switch expected := c.isExpectedAllowed(); {
	case r.status > 1 || (r.status == 0) != expected:
		problem = fmt.Sprint("allowed should be ", expected)
	case saw(c.host.Name) != expected:
		problem = fmt.Sprint("the server should have seen it: ", expected)
	case saw("dns") && !c.mayLookUp():
		problem = "the resolver saw a denied name"
	case !expected && !ownLoopback && !strings.Contains(r.stderr, "sluice: blocked "):
		problem = "the denial was not reported"
	default:
		return
	}
	t.Errorf("sluice %s: %s; status %d\n%s", strings.Join(c.buildArgs(), " "), problem, r.status, r.stderr)
}
