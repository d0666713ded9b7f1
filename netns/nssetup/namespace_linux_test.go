package nssetup

import (
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/internal/nstest"
)

func TestSupervisorNamespaceIsNotChanged(t *testing.T) {
	runInNamespace(t, func() {
		currentID, err := CurrentNamespaceID()
		must(t, err)
		markerPath := t.TempDir() + "/ran"
		config := newConfig(newFamily4(nstest.WriteScript(t, ": >"+markerPath)))
		checkChanges := func(expected bool) {
			_, err := os.Stat(markerPath)
			if routeCount := countDefaultRoutes(t); (err == nil) != expected || (routeCount > 0) != expected {
				t.Errorf("marker error %v, %d routes, expected changes = %t", err, routeCount, expected)
			}
		}
		for _, config.SupervisorNamespace = range []string{currentID, ""} {
			_, queueErr := OpenPacketQueue(config, func() {})
			applyErr := new(Namespace).Apply(config, nil)
			if !errors.Is(applyErr, ErrNotIsolated) || !errors.Is(queueErr, ErrNotIsolated) {
				t.Errorf("errors %v and %v, expected ErrNotIsolated", applyErr, queueErr)
			}
		}
		checkChanges(false)
		config.SupervisorNamespace = otherNamespace
		must(t, new(Namespace).Apply(config, nil))
		checkChanges(true)
	})
}

func TestFailedLoadAddsNoRoute(t *testing.T) {
	runInNamespace(t, func() {
		err := new(Namespace).Apply(newConfig(newFamily4(nstest.WriteScript(t, "echo no   table; exit 1"))), nil)
		if !errors.Is(err, ErrFirewall) || !strings.HasSuffix(err.Error(), ": no table") {
			t.Errorf("error %v, expected ErrFirewall with the program's output", err)
		}
		if routeCount := countDefaultRoutes(t); routeCount != 0 {
			t.Errorf("%d default routes, expected 0", routeCount)
		}
	})
}

func TestTapIsRoutedAfterSlirpIsReady(t *testing.T) {
	runInNamespace(t, func() {
		config := newConfig(newFamily4(nstest.FindProgram(t, "iptables-restore")))
		config.HasSlirp = true
		var namespace Namespace
		applyAfterMessage := func(message string) error {
			reader, writer, err := os.Pipe()
			must(t, err)
			defer reader.Close()
			_, err = writer.WriteString(message)
			must(t, errors.Join(err, writer.Close()))
			return namespace.Apply(config, reader)
		}
		for _, message := range []string{"", "1"} {
			if err := applyAfterMessage(message); !errors.Is(err, ErrSlirp) {
				t.Errorf("message %q without a device: error %v, expected ErrSlirp", message, err)
			}
		}
		must(t, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: TapDevice}, PeerName: "peer"}))
		must(t, applyAfterMessage("1"))
		routes, err := netlink.RouteGet(net.IPv4(203, 0, 113, 1))
		must(t, err)
		if gateway := routes[0].Gw.String(); gateway != "192.0.0.2" {
			t.Errorf("gateway %s, expected 192.0.0.2", gateway)
		}
	})
}

func TestListenOpensEveryRole(t *testing.T) {
	nstest.Run(t, 0, func() {
		roles, fds, err := Listen()
		must(t, err)
		for role := RoleProxy; role <= RoleResets6; role++ {
			if !slices.Contains(roles, role) || len(fds) != len(roles) {
				t.Errorf("roles %v with %d sockets, expected one for role %d", roles, len(fds), role)
			}
		}
		if _, _, err := Listen(); !errors.Is(err, unix.EADDRINUSE) {
			t.Errorf("second Listen: error %v, expected EADDRINUSE", err)
		}
	})
}

func TestLoopbackPortIsListedAndDialedWhileItListens(t *testing.T) {
	runInNamespace(t, func() {
		const port = 8000
		checkPort := func(expected bool) {
			isListed := slices.Contains(ListLoopbackPorts(), port)
			connections := DialLoopback(port)
			closeSockets(connections)
			if isListed != expected || (len(connections) == 1) != expected {
				t.Errorf("listed = %t with %d connections, expected listening = %t", isListed, len(connections), expected)
			}
		}
		checkPort(false)
		listeners := ListenLoopback(port)
		if duplicates := ListenLoopback(port); len(listeners) != 2 || duplicates != nil {
			t.Errorf("listeners %v and then %v, expected two and then none", listeners, duplicates)
		}
		checkPort(true)
		closeSockets(listeners)
		checkPort(false)
	})
}
