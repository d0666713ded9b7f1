package proxy

import (
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/sluice/sluice/policy"
)

func TestDialedRouteTable(t *testing.T) {
	var table dialedRouteTable
	address := netip.AddrPortFrom(publicAddr, 80)
	oldest := new(dialedRoute)
	middle := new(dialedRoute)
	newest := new(dialedRoute)
	for _, dialed := range []*dialedRoute{oldest, middle, newest} {
		table.add(address, dialed)
	}
	if table.take(netip.AddrPortFrom(publicAddr, 81), nil) != nil {
		t.Error("take returned a route to another port")
	}
	for index, step := range []struct{ requested, expected *dialedRoute }{
		{nil, newest}, {newest, nil}, {oldest, oldest}, {nil, middle}, {nil, nil},
	} {
		if taken := table.take(address, step.requested); taken != step.expected {
			t.Errorf("step %d: take returned %p, expected %p", index, taken, step.expected)
		}
	}
	if len(table.routes) != 0 {
		t.Errorf("%d addresses remain, expected none", len(table.routes))
	}
}

func TestPrepareCaptureReturnsDialOutcome(t *testing.T) {
	type outcome struct{ isAllowed, hasFailure, isTimeout, isStored bool }
	r := newTestProxy(t, policy.Options{}, serveEcho)
	for addr, expected := range map[netip.Addr]outcome{
		publicAddr:       {isAllowed: true, isStored: true},
		privateAddr:      {},
		refusingAddr:     {isAllowed: true, hasFailure: true},
		unresponsiveAddr: {isAllowed: true, hasFailure: true, isTimeout: true},
	} {
		address := netip.AddrPortFrom(addr, 7007)
		e := r.PrepareCapture(address)
		isStored := r.dialedRoutes.take(address, nil) != nil
		actual := outcome{e.Allowed, e.Failure != nil, e.Failure != nil && e.Failure.Timeout(), isStored}
		if actual != expected {
			t.Errorf("%s: %+v, expected %+v", address, actual, expected)
		}
	}
}

func TestCapturedClientUsesPreparedConnection(t *testing.T) {
	r := newTestProxy(t, policy.Options{}, func(conn *net.TCPConn) { writeString(conn, "banner") })
	address := netip.AddrPortFrom(publicAddr, 7007)
	listener := listenLoopback(t)
	r.ServeCapture(listener, func(*net.TCPConn) (netip.AddrPort, error) { return address, nil })
	r.PrepareCapture(address)
	client, err := net.Dial("tcp", listener.Addr().String())
	requireNoError(t, err)
	defer client.Close()
	requireNoError(t, client.SetDeadline(time.Now().Add(20*time.Second)))
	received, err := io.ReadAll(client)
	requireNoError(t, err)
	r.withLock(func() {
		if string(received) != "banner" || len(r.dialed) != 1 {
			t.Errorf("received %q after %d dials, expected the banner after 1", received, len(r.dialed))
		}
	})
}

func TestPrepareCaptureKeepsNoConnectionToFilteredHost(t *testing.T) {
	r := newTestProxy(t, policy.Options{AllowRequests: []string{"READ *"}}, serveEcho)
	address := netip.AddrPortFrom(publicAddr, 443)
	r.PrepareCapture(address)
	if dialed := r.dialedRoutes.take(address, nil); dialed == nil || dialed.origin != nil {
		t.Errorf("route = %+v, expected one without a connection that could become a tunnel", dialed)
	}
}
