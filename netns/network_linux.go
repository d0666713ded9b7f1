package netns

import (
	"net/netip"
	"os"
	"slices"
	"sync"

	"go4.org/netipx"

	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/netrule"
)

// The last bytes of the IPv4 addresses that slirp4netns expects in its subnet.
const (
	gatewayHostByte = 2
	sandboxHostByte = 100
)

// Network is the supervisor's side of one sandbox's network. It is not safe for concurrent use.
type Network struct {
	// Layout reads the host's routes when it is first called.
	Layout  func() (Layout, error)
	Helpers Helpers

	slirp *slirpProcess // nil unless slirp4netns runs
	// getSlirpVersion runs slirp4netns when it is first called.
	getSlirpVersion func() slirpVersion
}

// New returns a network that uses helpers. It makes no system call.
func New(helpers Helpers) *Network {
	network := &Network{Helpers: helpers}
	network.getSlirpVersion = sync.OnceValue(func() slirpVersion { return readSlirpVersion(helpers.SlirpPath) })
	network.Layout = sync.OnceValues(func() (Layout, error) {
		layout, err := readLayout()
		// Without the capture rules, an IPv6 route would be unusable.
		layout.IPv6 = layout.IPv6 && helpers.RestorePath4 != "" && helpers.RestorePath6 != ""
		return layout, err
	})
	return network
}

// PlanAddresses returns the configuration of [Network.Configure] with no datagram allowed.
// It may be called concurrently with the other methods.
func (n *Network) PlanAddresses() (*nssetup.Config, error) {
	namespaceID, err := nssetup.CurrentNamespaceID()
	if err != nil {
		return nil, err
	}
	config := &nssetup.Config{SupervisorNamespace: namespaceID}
	if n.Helpers.RestorePath4 == "" {
		return config, nil
	}
	layout, err := n.Layout()
	if err != nil {
		return nil, err
	}
	// The denied ranges are those in which slirp4netns itself answers.
	config.Families = []nssetup.Family{{
		RestorePath: n.Helpers.RestorePath4,
		Addr:        layout.subnetAddr(sandboxHostByte),
		Gateway:     layout.subnetAddr(gatewayHostByte),
		Denied:      []nssetup.DatagramRange{toDatagramRange(layout.Subnet)},
	}}
	if layout.IPv6 {
		config.Families = append(config.Families, nssetup.Family{
			RestorePath: n.Helpers.RestorePath6,
			Addr:        netip.MustParseAddr("fd51:1ce:0:1::100"),
			Gateway:     netip.MustParseAddr("fe80::2"),
			Denied: []nssetup.DatagramRange{
				toDatagramRange(netip.MustParsePrefix("fd00::/64")),
				toDatagramRange(netip.MustParsePrefix("fe80::/10")),
			},
		})
	}
	return config, nil
}

func toDatagramRange(prefix netip.Prefix) nssetup.DatagramRange {
	addrs := netipx.RangeOfPrefix(prefix)
	return nssetup.DatagramRange{From: addrs.From(), To: addrs.To()}
}

// Configure returns the configuration that enforces rules in the network namespace of process pid.
//
// If rules allow some datagram and slirp4netns is not running, it starts slirp4netns and returns its --ready-fd pipe.
// If they allow none, it stops slirp4netns.
func (n *Network) Configure(pid int, rules *netrule.RuleSet) (_ nssetup.Config, slirpReady *os.File, _ error) {
	config, err := n.PlanAddresses()
	if err != nil {
		return nssetup.Config{}, nil, err
	}
	hasHelpers := n.Helpers.RestorePath4 != "" && n.Helpers.SlirpPath != "" && n.Helpers.TunErr == nil
	if hasHelpers && !n.getSlirpVersion().isBefore(minSlirpVersion) {
		addDatagramRules(config.Families, rules.DatagramRules())
	}
	config.HasSlirp = slices.ContainsFunc(config.Families, func(f nssetup.Family) bool { return len(f.Allowed) > 0 })
	if !config.HasSlirp {
		n.Close()
	} else if n.slirp == nil {
		layout, _ := n.Layout() // PlanAddresses has checked the error
		n.slirp, slirpReady, err = startSlirp(n.Helpers.SlirpPath, n.getSlirpVersion(), pid, layout)
	}
	return *config, slirpReady, err
}

// addDatagramRules adds each of rules to the family of its addresses.
func addDatagramRules(families []nssetup.Family, rules []netrule.DatagramRule) {
	for index := range families {
		family := &families[index]
		for _, rule := range rules {
			if rule.From.Is4() != family.Addr.Is4() {
				continue
			}
			datagramRange := nssetup.DatagramRange{From: rule.From, To: rule.To, Port: rule.Port}
			if rule.Allow {
				family.Allowed = append(family.Allowed, datagramRange)
			} else {
				family.Denied = append(family.Denied, datagramRange)
			}
		}
	}
}

// StopSlirpAndReadStderr kills slirp4netns and returns its standard error, on one line.
func (n *Network) StopSlirpAndReadStderr() string {
	if n.slirp == nil {
		return ""
	}
	defer n.Close()
	return n.slirp.killAndReadStderr()
}

// Close stops slirp4netns, which removes the only interface through which a datagram can leave.
func (n *Network) Close() {
	if n.slirp != nil {
		n.slirp.stop()
		n.slirp = nil
	}
}
