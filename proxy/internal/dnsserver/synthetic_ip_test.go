package dnsserver

import (
	"net/netip"
	"testing"
	"time"

	"github.com/sluice/sluice/policy/netrule"
)

func TestOnlyExpiredAddressesAreReused(t *testing.T) {
	table := NewSyntheticIPTable(func() Addressing {
		return Addressing{SyntheticIPs: netip.MustParsePrefix("198.18.0.0/30")}
	})
	now := time.Now()
	table.now = func() time.Time { return now }
	restoreName := func(addr netip.Addr) string {
		d, _ := table.RestoreName(netrule.Destination{Addr: addr})
		return d.Name
	}
	idle := table.allocate("idle.test", time.Minute)[0]
	busy := table.allocate("busy.test", time.Minute)[0]
	cached := table.allocate("cached.test", time.Hour)[0]
	now = now.Add(leaseSlack)
	restoreName(busy)
	if addrs := table.allocate("early.test", 0); addrs != nil {
		t.Fatalf("got %v before any lease expired, expected nil", addrs)
	}
	now = now.Add(2 * time.Minute)
	if addrs := table.allocate("new.test", 0); addrs == nil || addrs[0] != idle {
		t.Fatalf("got %v, expected the idle address %s", addrs, idle)
	}
	if addrs := table.allocate("idle.test", 0); addrs != nil {
		t.Errorf("got %v, expected nil: the other leases have not expired", addrs)
	}
	for addr, expected := range map[netip.Addr]string{idle: "new.test", busy: "busy.test", cached: "cached.test"} {
		if name := restoreName(addr); name != expected {
			t.Errorf("%s has the name %q, expected %q", addr, name, expected)
		}
	}
}
