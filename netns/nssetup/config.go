// Package nssetup configures the sandbox's network from within its network namespace: sockets, iptables rules,
// addresses and routes. It is not a supported API.
//
// It runs in the sandbox's init process, so it imports nothing that is slow to initialize. It loads the rules
// before it adds a route that leaves the namespace, and changes neither in the supervisor's namespace.
package nssetup

import (
	"errors"
	"fmt"
	"net/netip"
)

// The proxy's ports. The first two are above Linux's ephemeral range, and unusual for development servers.
const (
	ProxyPort   = 61080
	CapturePort = 61081
	DNSPort     = 53
)

const (
	// HandshakeQueueNumber is the netfilter queue that receives the SYN of each captured connection.
	HandshakeQueueNumber = 0
	// RefusalMark on a SYN makes the firewall answer it with a reset. A command cannot set a mark.
	RefusalMark = 1
)

// TapDevice is the name of the interface that slirp4netns creates.
const TapDevice = "tap0"

// queueDeviceName is the name of the interface of a PacketQueue.
const queueDeviceName = "tun0"

// MTU is that of TapDevice. It also sets the segment size of captured connections, which start on its route.
const MTU = 65520

var (
	// ErrFirewall matches a failure of iptables or iptables-restore.
	ErrFirewall = errors.New("configure the firewall")
	// ErrSlirp means that slirp4netns exited before it created TapDevice.
	ErrSlirp = errors.New("slirp4netns did not start")
	// ErrNotIsolated means that the caller's network namespace is not known to differ from the supervisor's.
	ErrNotIsolated = errors.New("the network namespace is not isolated from the supervisor's")
)

// Role is the purpose of a socket that Listen opens.
type Role int

// The roles.
const (
	RoleProxy       Role = iota
	RoleCapture          // accepts the TCP connections that iptables redirects
	RoleDNSStream        // DNS over TCP
	RoleDNSPacket        // DNS over UDP
	RoleRejections4      // receives the ICMP errors with which the firewall rejects datagrams
	RoleRejections6
	RoleResets4 // receives the TCP resets that refuse connections
	RoleResets6
	RoleHandshakes // a netlink socket for the netfilter queue of SYNs
)

// DatagramRange matches UDP and ping to the addresses From to To, inclusive.
type DatagramRange struct {
	From, To netip.Addr
	// Port limits the match to UDP to that port. 0 matches every port, and ping.
	Port uint16
}

// Family is the configuration of IPv4 or of IPv6.
type Family struct {
	// RestorePath is the trusted path of iptables-restore or ip6tables-restore.
	RestorePath string
	// Addr is the sandbox's address, and Gateway is slirp4netns's.
	Addr, Gateway netip.Addr
	// A datagram passes the firewall if it matches one of Allowed and none of Denied.
	Allowed, Denied []DatagramRange
	// QueuesHandshakes sends each captured SYN to HandshakeQueueNumber first.
	QueuesHandshakes bool
}

// Config is the target state of the network. A family that is not listed has no route.
type Config struct {
	// SupervisorNamespace is the result of CurrentNamespaceID in the supervisor.
	SupervisorNamespace string
	Families            []Family
	// HasSlirp is set while slirp4netns runs.
	HasSlirp bool
	// HasPacketQueue is set if commands may already be sending packets to a PacketQueue.
	HasPacketQueue bool
}

// Backend is the kernel interface that iptables uses.
type Backend string

// The backends, named as by iptables --version.
const (
	BackendNFTables Backend = "nf_tables"
	BackendLegacy   Backend = "legacy"
)

// FirewallStatus describes the iptables installation and the counters of a sandbox's rules.
// The zero value means that no rules are loaded, or that iptables cannot be queried.
type FirewallStatus struct {
	Version string  `json:"version"`
	Backend Backend `json:"backend"`
	// The counters are sums over IPv4 and IPv6 since iptables-restore last ran. RejectedDatagrams counts only UDP.
	RejectedDatagrams   uint64 `json:"rejectedDatagrams"`
	CapturedConnections uint64 `json:"capturedConnections"`
}

// String returns the version and the backend.
func (s FirewallStatus) String() string { return fmt.Sprintf("iptables %s (%s)", s.Version, s.Backend) }
