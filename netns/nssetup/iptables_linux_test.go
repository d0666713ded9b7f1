package nssetup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/netns/internal/nstest"
)

func TestFormatRules(t *testing.T) {
	const expected = `*nat
-A OUTPUT -p udp --dport 53 -j REDIRECT --to-ports 53
-A OUTPUT -p tcp --dport 53 -j REDIRECT --to-ports 53
-A OUTPUT -d 127.0.0.0/8,192.0.0.100 -j RETURN
-A OUTPUT -p tcp -j REDIRECT --to-ports 61081
COMMIT
*filter
:DATAGRAM - [0:0]
-A OUTPUT -d 127.0.0.0/8,192.0.0.100 -j ACCEPT
-A OUTPUT -o tun0 -j ACCEPT
-A OUTPUT -p udp -j DATAGRAM
-A OUTPUT -p icmp -j DATAGRAM
-A OUTPUT -p udp -j REJECT --reject-with icmp-admin-prohibited
-A OUTPUT -j REJECT --reject-with icmp-admin-prohibited
-A DATAGRAM -p udp --dport 9 -m iprange --dst-range 203.0.113.5-203.0.113.5 -j RETURN
-A DATAGRAM -m iprange --dst-range 203.0.113.0-203.0.113.127 -j ACCEPT
-A DATAGRAM -p udp --dport 7 -m iprange --dst-range 198.51.100.1-198.51.100.1 -j ACCEPT
COMMIT
`
	if actual := formatRules(newFamily4("")); actual != expected {
		t.Errorf("rules:\n%s\nexpected:\n%s", actual, expected)
	}
}

func checkRejectedDatagrams(t *testing.T, namespace *Namespace, expected uint64) FirewallStatus {
	t.Helper()
	status, err := namespace.ReadFirewallStatus()
	must(t, err)
	if status.RejectedDatagrams != expected {
		t.Errorf("RejectedDatagrams = %d, expected %d", status.RejectedDatagrams, expected)
	}
	return status
}

func TestRulesAreLoadedAndUpdatedIncrementally(t *testing.T) {
	for name, backend := range map[string]Backend{"nft": BackendNFTables, "legacy": BackendLegacy} {
		t.Run(name, func(t *testing.T) {
			runInNamespace(t, func() { checkLoadAndUpdate(t, name, backend) })
		})
	}
}

func checkLoadAndUpdate(t *testing.T, backendName string, backend Backend) {
	family4 := newFamily4(nstest.FindProgram(t, "iptables-"+backendName+"-restore"))
	family6 := newFamily6(nstest.FindProgram(t, "ip6tables-"+backendName+"-restore"))
	var namespace Namespace
	must(t, namespace.Apply(newConfig(family4, family6), nil))
	checkDatagrams(t, map[string]bool{
		"203.0.113.127:9": true, "203.0.113.128:9": false,
		"203.0.113.5:8": true, "203.0.113.5:9": false,
		"198.51.100.1:7": true, "198.51.100.1:8": false,
		"[2001:db8::ff]:9": true, "[2001:db8::100]:9": false,
	})
	status := checkRejectedDatagrams(t, &namespace, 4)
	probed, err := ProbeIPTables(family4.RestorePath)
	must(t, err)
	if status.Backend != backend || !strings.HasPrefix(status.Version, "1.") || probed.String() != status.String() {
		t.Errorf("status %s and probe %s, expected version 1.x with backend %s", status, probed, backend)
	}

	family4.Allowed = []DatagramRange{parseRange("203.0.113.0-203.0.113.255", 0)}
	family4.Denied = []DatagramRange{parseRange("203.0.113.127", 0)}
	family6.Allowed = []DatagramRange{parseRange("2001:db8::100", 0)}
	must(t, namespace.Apply(newConfig(family4, family6), nil))
	checkDatagrams(t, map[string]bool{
		"203.0.113.127:9": false, "203.0.113.128:9": true, "203.0.113.5:9": true, "198.51.100.1:7": false,
		"[2001:db8::ff]:9": false, "[2001:db8::100]:9": true,
	})
	// iptables-restore would have reset the counters.
	checkRejectedDatagrams(t, &namespace, 7)
}

func TestLargeUpdateReloadsRules(t *testing.T) {
	runInNamespace(t, func() {
		family := newFamily4(nstest.FindProgram(t, "iptables-restore"))
		var namespace Namespace
		must(t, namespace.Apply(newConfig(family), nil))
		checkDatagrams(t, map[string]bool{"203.0.113.1:9": true, "192.0.2.1:9": false})
		family.Allowed = nil
		for index := range maxRuleEdits {
			family.Allowed = append(family.Allowed, parseRange(fmt.Sprint("192.0.2.", index), 0))
		}
		must(t, namespace.Apply(newConfig(family), nil))
		checkRejectedDatagrams(t, &namespace, 0)
		checkDatagrams(t, map[string]bool{"203.0.113.1:9": false, "192.0.2.1:9": true})
	})
}

func TestFailedUpdateIsRepairedOrDeniesEveryDatagram(t *testing.T) {
	runInNamespace(t, func() {
		family := newFamily4(nstest.FindProgram(t, "iptables-restore"))
		var namespace Namespace
		must(t, namespace.Apply(newConfig(family), nil))
		familyFirewall := namespace.firewalls[family.Addr]
		must(t, familyFirewall.openClient(family))
		// Removing a rule here makes the update's own deletion of it fail.
		breakNextUpdate := func() {
			must(t, familyFirewall.client.Delete(filterTable, datagramChain, family.Allowed[0].formatRuleSpec(acceptTarget)...))
		}

		breakNextUpdate()
		family.Allowed = []DatagramRange{parseRange("192.0.2.1", 0), parseRange("192.0.2.2", 0)}
		must(t, namespace.Apply(newConfig(family), nil))
		checkDatagrams(t, map[string]bool{"192.0.2.2:7": true, "198.51.100.1:7": false})

		breakNextUpdate()
		family.Allowed = []DatagramRange{parseRange("192.0.2.3", 0)}
		family.RestorePath = nstest.WriteScript(t, "exit 1")
		if err := namespace.Apply(newConfig(family), nil); !errors.Is(err, ErrFirewall) {
			t.Errorf("error %v, expected ErrFirewall", err)
		}
		checkDatagrams(t, map[string]bool{"192.0.2.2:7": false, "192.0.2.3:7": false, "127.0.0.1:7": true})
	})
}

func TestWrapperScriptIsUsedForEveryUpdate(t *testing.T) {
	runInNamespace(t, func() {
		family := newFamily4(nstest.WriteScript(t, "exec "+nstest.FindProgram(t, "iptables-restore")))
		var namespace Namespace
		must(t, namespace.Apply(newConfig(family), nil))
		family.Allowed = family.Allowed[1:]
		must(t, namespace.Apply(newConfig(family), nil))
		checkDatagrams(t, map[string]bool{"203.0.113.1:7": false, "198.51.100.1:7": true})
		if status, err := namespace.ReadFirewallStatus(); err != nil || status != (FirewallStatus{}) {
			t.Errorf("status %#v, error %v, expected the zero status", status, err)
		}
	})
}

func TestFindCommandAcceptsOnlyDirectSymlinks(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.WriteFile(dir+"/multi", nil, 0o700))
	for name, target := range map[string]string{
		"restore": "multi", "iptables-legacy": "multi", "iptables-nft": "other", "ip6tables": "restore",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	if path, err := findCommand(dir+"/restore", "iptables"); err != nil || path != dir+"/iptables-legacy" {
		t.Errorf("path %q, error %v, expected iptables-legacy", path, err)
	}
	if path, err := findCommand(dir+"/restore", "ip6tables"); !errors.Is(err, errNoIPTables) {
		t.Errorf("path %q, error %v, expected errNoIPTables", path, err)
	}
}

func TestSubtractRangesCountsDuplicates(t *testing.T) {
	first := parseRange("192.0.2.1", 0)
	second := parseRange("192.0.2.1", 7)
	actual := subtractRanges([]DatagramRange{first, first, second}, []DatagramRange{first})
	if expected := []DatagramRange{first, second}; !slices.Equal(actual, expected) {
		t.Errorf("difference %v, expected %v", actual, expected)
	}
}

func TestFailedLoadNamesAnUnusableTable(t *testing.T) {
	runInNamespace(t, func() {
		stub := nstest.WriteScript(t, `case "$*" in --version) echo v1.8.9;; "-t filter "*) ;; *) exit 3;; esac`)
		must(t, os.Symlink(stub, filepath.Join(filepath.Dir(stub), "iptables")))
		for restorePath, expected := range map[string]bool{
			stub: true,
			nstest.FindProgram(t, "iptables-nft-restore"):    false,
			nstest.FindProgram(t, "iptables-legacy-restore"): false,
		} {
			family := newFamily4(restorePath)
			family.Allowed = []DatagramRange{{}} // iptables rejects the zero addresses
			err := new(Namespace).Apply(newConfig(family), nil)
			if !errors.Is(err, ErrFirewall) || strings.Contains(err.Error(), "cannot use the") != expected {
				t.Errorf("%s: error %v, expected ErrFirewall with a table named = %t", restorePath, err, expected)
			}
		}
	})
}
