package hostnet

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestMain runs the tests in new namespaces, because they change addresses, routes and mounts.
func TestMain(m *testing.M) {
	const parentVariable = "HOSTNET_TEST_PARENT_NAMESPACE"
	namespace, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		panic(err)
	}
	if parent := os.Getenv(parentVariable); parent != "" && parent != namespace {
		os.Exit(m.Run())
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), parentVariable+"="+namespace)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		panic(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

func TestMonitorSeesEachChangeImmediately(t *testing.T) {
	loopback, err := netlink.LinkByName("lo")
	requireNoError(t, err)
	requireNoError(t, netlink.LinkSetUp(loopback))
	address, err := netlink.ParseAddr("203.0.113.5/24")
	requireNoError(t, err)
	_, destination, err := net.ParseCIDR("198.51.100.0/24")
	requireNoError(t, err)
	route := &netlink.Route{LinkIndex: loopback.Attrs().Index, Dst: destination}

	var monitor Monitor
	checkCurrent := func(expectedAddress, expectedRoute bool) {
		t.Helper()
		config, err := monitor.Current()
		requireNoError(t, err)
		hasAddress := config.HasAddr(netip.MustParseAddr("203.0.113.5"))
		hasRoute := slices.Contains(config.OnLink, netip.MustParsePrefix("198.51.100.0/24"))
		if hasAddress != expectedAddress || hasRoute != expectedRoute {
			t.Errorf("%+v, expected address = %t and route = %t", config, expectedAddress, expectedRoute)
		}
	}
	checkCurrent(false, false)
	requireNoError(t, netlink.AddrAdd(loopback, address))
	checkCurrent(true, false)
	requireNoError(t, netlink.RouteAdd(route))
	checkCurrent(true, true)
	checkCurrent(true, true)
	monitor.Close()
	requireNoError(t, netlink.RouteDel(route))
	requireNoError(t, netlink.AddrDel(loopback, address))
	checkCurrent(false, false)
}

func TestReadParsesResolvConf(t *testing.T) {
	path := t.TempDir() + "/resolv.conf"
	requireNoError(t, os.WriteFile(path, []byte("nameserver 192.0.2.53\nsearch Corp.TEST. a..b\n"), 0o600))
	requireNoError(t, syscall.Mount(path, "/etc/resolv.conf", "", syscall.MS_BIND, ""))
	defer func() { requireNoError(t, syscall.Unmount("/etc/resolv.conf", 0)) }()
	config, err := Read()
	requireNoError(t, err)
	if !slices.Equal(config.Nameservers, []string{"192.0.2.53"}) || !slices.Equal(config.Search, []string{"corp.test"}) {
		t.Errorf("%+v, expected the nameserver 192.0.2.53 and the search domain corp.test", config)
	}
}
