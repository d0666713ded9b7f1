package netns

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/internal/nstest"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

var must = nstest.Must

var testLayout = Layout{Subnet: netip.MustParsePrefix("192.0.0.0/25"), IPv6: true}

func newTestNetwork(helpers Helpers) *Network {
	network := New(helpers)
	network.Layout = func() (Layout, error) { return testLayout, nil }
	return network
}

func compileRules(t *testing.T, entries ...settings.Entry) *netrule.RuleSet {
	t.Helper()
	var values settings.Settings
	values.Add(entries...)
	rules, err := netrule.New(netrule.Config{Settings: &values})
	must(t, err)
	return rules
}

func TestChooseLayoutAvoidsHostRoutes(t *testing.T) {
	cases := []struct {
		routes, expectedSubnet string
		expectedIPv6           bool
	}{
		{"0.0.0.0/0 128.0.0.0/1 fe80::/64", "192.0.0.0/25", false},
		{"192.0.0.0/24 ::/0", "192.88.99.0/25", true},
		{"192.0.0.0/8 198.0.0.0/8 100.0.0.0/8 172.0.0.0/8", "192.0.0.0/25", false},
	}
	for _, c := range cases {
		var routes []netlink.Route
		for _, text := range strings.Fields(c.routes) {
			_, destination, err := net.ParseCIDR(text)
			must(t, err)
			route := netlink.Route{Dst: destination, Family: netlink.FAMILY_V4, Type: unix.RTN_UNICAST}
			if destination.IP.To4() == nil {
				route.Family = netlink.FAMILY_V6
			}
			routes = append(routes, route)
		}
		if layout := chooseLayout(routes); layout.Subnet.String() != c.expectedSubnet || layout.IPv6 != c.expectedIPv6 {
			t.Errorf("%s: layout %v, expected %s with IPv6 = %t", c.routes, layout, c.expectedSubnet, c.expectedIPv6)
		}
	}
}

func TestConfigureRunsSlirpOnlyWhileDatagramsAreAllowed(t *testing.T) {
	stub := nstest.WriteScript(t, `echo "WARNING: Support for x" >&2; echo "$1" >&2; echo >&3; read line <&4`)
	network := newTestNetwork(Helpers{RestorePath4: "restore4", RestorePath6: "restore6", SlirpPath: stub})
	defer network.Close()
	allowing := compileRules(t, settings.Entry{Key: settings.BlockedHosts, Text: "203.0.113.5:9"})
	denying := compileRules(t, settings.Entry{Key: settings.AllowOutbound})
	steps := []struct {
		rules                        *netrule.RuleSet
		expectedStart, expectedSlirp bool
	}{{denying, false, false}, {allowing, true, true}, {allowing, false, true}, {denying, false, false}, {allowing, true, true}}
	for index, step := range steps {
		config, ready, err := network.Configure(os.Getpid(), step.rules)
		must(t, err)
		if (ready != nil) != step.expectedStart || config.HasSlirp != step.expectedSlirp {
			t.Fatalf("step %d: pipe %v, HasSlirp = %t, expected %+v", index, ready, config.HasSlirp, step)
		}
		if ready == nil {
			continue
		}
		_, err = ready.Read(make([]byte, 1))
		must(t, err)
		ready.Close()
		blocked := netip.MustParseAddr("203.0.113.5")
		expected := []nssetup.DatagramRange{toDatagramRange(testLayout.Subnet), {From: blocked, To: blocked, Port: 9}}
		if actual := config.Families[0].Denied; !slices.Equal(actual, expected) {
			t.Errorf("denied ranges %v, expected %v", actual, expected)
		}
	}
	const expected = "--disable-host-loopback"
	if actual := network.StopSlirpAndReadStderr(); actual != expected {
		t.Errorf("stderr %q, expected %q", actual, expected)
	}
}

func TestMissingHelperAllowsNoDatagram(t *testing.T) {
	cases := map[LimitationCode]Helpers{
		NoIPTables:  {SlirpPath: "unused"},
		NoSlirp:     {RestorePath4: "unused", RestorePath6: "unused"},
		NoTunDevice: {RestorePath4: "unused", RestorePath6: "unused", SlirpPath: "unused", TunErr: unix.EACCES},
	}
	fingerprints := map[string]bool{}
	for expected, helpers := range cases {
		limitations := helpers.Limitations()
		if len(limitations) != 1 || limitations[0].Code != expected || helpers.DescribeLimitation() == "" {
			t.Errorf("limitations %v, expected only %s", limitations, expected)
		}
		config, ready, err := newTestNetwork(helpers).Configure(os.Getpid(), compileRules(t))
		must(t, err)
		if config.HasSlirp || ready != nil || config.SupervisorNamespace == "" {
			t.Errorf("%s: config %+v, expected a namespace ID and no slirp4netns", expected, config)
		}
		fingerprints[helpers.Fingerprint()] = true
	}
	if len(fingerprints) != len(cases) {
		t.Errorf("%d distinct fingerprints, expected %d", len(fingerprints), len(cases))
	}
	if limitations := (Helpers{RestorePath4: "a", RestorePath6: "b", SlirpPath: "c"}).Limitations(); limitations != nil {
		t.Errorf("limitations %v with every helper, expected none", limitations)
	}
}

func TestFirewallHintNamesTheBackendModules(t *testing.T) {
	for program, expected := range map[string]string{
		"iptables-nft-restore": "nft_chain_nat", "iptables-legacy-restore": "iptable_nat",
	} {
		if hint := (Helpers{RestorePath4: nstest.FindProgram(t, program)}).FirewallHint(); !strings.Contains(hint, expected) {
			t.Errorf("%s: hint %q, expected it to contain %q", program, hint, expected)
		}
	}
}

// applyClosedNetwork configures the current namespace without slirp4netns, and returns its sockets by role.
func applyClosedNetwork(t *testing.T, namespace *nssetup.Namespace) map[nssetup.Role][]*os.File {
	t.Helper()
	roles, fds, err := nssetup.Listen()
	must(t, err)
	sockets := map[nssetup.Role][]*os.File{}
	for index, role := range roles {
		sockets[role] = append(sockets[role], os.NewFile(uintptr(fds[index]), "socket"))
	}
	helpers := FindHelpers(func(names ...string) []string {
		return []string{nstest.FindProgram(t, names[0]), nstest.FindProgram(t, names[1]), ""}
	})
	config, _, err := newTestNetwork(helpers).Configure(os.Getpid(), compileRules(t))
	must(t, err)
	config.SupervisorNamespace = "NS(0:0)"
	must(t, namespace.Apply(config, nil))
	return sockets
}

func TestConnectionsAreCapturedWithTheirDestination(t *testing.T) {
	nstest.Run(t, 0, func() {
		var namespace nssetup.Namespace
		captureSockets := applyClosedNetwork(t, &namespace)[nssetup.RoleCapture]
		for index, expected := range []string{"203.0.113.10:80", "[2001:db8::1]:443"} {
			listener, err := net.FileListener(captureSockets[index])
			must(t, err)
			client, err := net.Dial("tcp", expected)
			must(t, err)
			defer client.Close()
			accepted, err := listener.Accept()
			must(t, err)
			if actual, err := OriginalDestination(accepted.(*net.TCPConn)); err != nil || actual.String() != expected {
				t.Errorf("destination %s, error %v, expected %s", actual, err, expected)
			}
		}
		if status, err := namespace.ReadFirewallStatus(); err != nil || status.CapturedConnections != 2 {
			t.Errorf("status %#v, error %v, expected 2 captured connections", status, err)
		}
	})
}

func TestWatchersReportRejectedDatagramsAndRefusedConnections(t *testing.T) {
	nstest.Run(t, 0, func() {
		sockets := applyClosedNetwork(t, new(nssetup.Namespace))
		reports := make(chan string, 16)
		reportRejection := func(destination netrule.Destination) { reports <- "udp " + destination.String() }
		reportReset := func(destination netip.AddrPort) { reports <- "tcp " + destination.String() }
		defer WatchRejections(sockets[nssetup.RoleRejections4][0], false, reportRejection).Close()
		defer WatchRejections(sockets[nssetup.RoleRejections6][0], true, reportRejection).Close()
		defer WatchResets(sockets[nssetup.RoleResets4][0], reportReset).Close()
		defer WatchResets(sockets[nssetup.RoleResets6][0], reportReset).Close()
		for _, expected := range []string{"udp 203.0.113.10:7", "udp [2001:db8::1]:7", "tcp 127.0.0.1:9", "tcp [::1]:9"} {
			protocol, address, _ := strings.Cut(expected, " ")
			if conn, err := net.Dial(protocol, address); err == nil {
				_, _ = conn.Write([]byte("x")) // fails with EPERM
				conn.Close()
			}
			if actual := <-reports; actual != expected {
				t.Errorf("report %q, expected %q", actual, expected)
			}
		}
	})
}
