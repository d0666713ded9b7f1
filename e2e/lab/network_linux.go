package lab

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Host is a machine of the lab. Its name's subdomains resolve to it as well.
type Host struct {
	Name   string
	V4, V6 netip.Addr
}

// The hosts. Each answers HTTP on ports 80 and WebPort, HTTPS on 443, and echoes
// on EchoPort (TCP and UDP). The workstation's loopback has only the two high ports.
var (
	Internet = Host{"example.test", netip.MustParseAddr("203.0.113.10"), netip.MustParseAddr("2001:db8:1::10")}
	LAN      = Host{"nas.lan.test", netip.MustParseAddr("192.168.77.10"), netip.MustParseAddr("fd77::10")}
	Loopback = Host{"localhost", netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}
	DNS      = netip.MustParseAddr("192.168.77.53")
)

// The ports.
const (
	WebPort  = 8088
	EchoPort = 7007
	// SinkPort greets first, and records what it is then sent.
	SinkPort = 7008
)

// Lab is the running network.
type Lab struct {
	// Router and Outside are the namespaces of the LAN's and the internet's hosts.
	Router, Outside netns.NsHandle
	// Mux serves HTTP on every host. Tests may add to it.
	Mux *http.ServeMux

	scratch string

	mu      sync.Mutex
	users   int
	traffic []TrafficRecord
	flipped sync.Map // the names under flip.example.test that have been answered
}

func (l *Lab) buildNetwork() error {
	if err := l.setUpFileSystem(); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	if err := l.connectNamespaces(); err != nil {
		return fmt.Errorf("wire: %w", err)
	}
	return l.startServers()
}

// RunInNamespace runs do in a network namespace. Sockets and processes that it makes stay there.
func RunInNamespace(ns netns.NsHandle, do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	defer home.Close()
	if ns.IsOpen() {
		if err := netns.Set(ns); err != nil {
			return err
		}
	}
	return errors.Join(do(), netns.Set(home))
}

func (l *Lab) connectNamespaces() error {
	for _, ns := range []*netns.NsHandle{&l.Router, &l.Outside} {
		if err := RunInNamespace(netns.None(), func() (err error) { *ns, err = netns.New(); return err }); err != nil {
			return err
		}
	}
	for name, ns := range map[string]netns.NsHandle{"router": l.Router, "outside": l.Outside} { // for nsenter --net=/run/NAME
		if err := errors.Join(
			os.WriteFile("/run/"+name, nil, 0o644),
			unix.Mount(fmt.Sprint("/proc/self/fd/", int(ns)), "/run/"+name, "", unix.MS_BIND, ""),
		); err != nil {
			return err
		}
	}
	veth := func(name, peer string, ns netns.NsHandle) error {
		return netlink.LinkAdd(
			&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name, TxQLen: -1}, PeerName: peer, PeerNamespace: netlink.NsFd(ns)},
		)
	}
	tune := func(settings ...string) (err error) {
		settings = append(
			settings,
			"ipv6/conf/default/accept_dad",
			"0",
			"ipv4/tcp_tw_reuse",
			"1",
			"ipv4/ping_group_range",
			"0 2147483647",
		)
		for i := 0; i < len(settings); i += 2 {
			err = errors.Join(err, os.WriteFile("/proc/sys/net/"+settings[i], []byte(settings[i+1]), 0))
		}
		return errors.Join(err, configureInterface("lo"))
	}
	return errors.Join(
		tune(), RunInNamespace(l.Outside, func() error { return tune() }),
		RunInNamespace(l.Router, func() error { return tune("ipv4/ip_forward", "1", "ipv6/conf/all/forwarding", "1") }),
		veth("eth0", "lan", l.Router),
		RunInNamespace(l.Router, func() error {
			return errors.Join(veth("wan", "eth0", l.Outside),
				configureInterface("lan", "192.168.77.1/24", "fd77::1/64", "192.168.77.10/24", "fd77::10/64", "192.168.77.53/24"),
				configureInterface("wan", "203.0.113.1/24", "2001:db8:1::1/64"))
		}),
		RunInNamespace(l.Outside, func() error {
			return errors.Join(
				configureInterface("eth0", "203.0.113.10/24", "2001:db8:1::10/64"),
				addDefaultRoutes("203.0.113.1", "2001:db8:1::1"),
			)
		}),
		configureInterface("eth0", "192.168.77.2/24", "fd77::2/64"), addDefaultRoutes("192.168.77.1", "fd77::1"),
	)
}

func configureInterface(name string, addrs ...string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	for _, text := range addrs {
		addr, err := netlink.ParseAddr(text)
		if err != nil {
			return err
		}
		addr.Flags = unix.IFA_F_NODAD
		if err := netlink.AddrAdd(link, addr); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(link)
}

func addDefaultRoutes(gateways ...string) (err error) {
	for _, g := range gateways {
		err = errors.Join(err, netlink.RouteAdd(&netlink.Route{Gw: netip.MustParseAddr(g).AsSlice()}))
	}
	return err
}
