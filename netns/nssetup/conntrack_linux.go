package nssetup

import (
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// untranslatedFlows selects the conntrack entries whose destination was not redirected.
type untranslatedFlows struct{}

func (untranslatedFlows) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	return !flow.Forward.DstIP.IsLoopback() && flow.Forward.DstIP.Equal(flow.Reverse.SrcIP)
}

// deleteUntranslatedFlows makes the NAT rules apply to flows that began while those rules were being loaded.
// The kernel starts to track connections before the rules take effect, and decides on NAT only once for each flow.
func deleteUntranslatedFlows(families []Family) {
	for _, f := range families {
		family := netlink.InetFamily(unix.AF_INET6)
		if f.Addr.Is4() {
			family = unix.AF_INET
		}
		// Without the kernel's nf_conntrack_netlink, the firewall rejects such a flow.
		_, _ = netlink.ConntrackDeleteFilters(netlink.ConntrackTable, family, untranslatedFlows{})
	}
}
