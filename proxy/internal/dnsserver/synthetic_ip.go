package dnsserver

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/boundedmap"
)

const (
	// leaseSlack is how long a synthetic address outlasts its TTL and its last connection, for clients that ignore TTLs.
	leaseSlack = 10 * time.Minute
	// maxAnsweredAddrs bounds the real addresses whose names are kept for reports.
	maxAnsweredAddrs = 16384
)

// syntheticIPv6Range is a unique-local range. Its addresses end in the IPv4 synthetic address for the same name.
var syntheticIPv6Range = netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, 0x51, 0x01, 0xce, 0, 0, 0, 2}), 96)

// Addressing is what DNS may tell the clients.
type Addressing struct {
	// SyntheticIPs is the range of the addresses that it gives out under name rules.
	SyntheticIPs netip.Prefix
	// IPv6 lets it give AAAA answers.
	IPv6 bool
}

// SyntheticIPTable remembers what DNS told the sandbox, so that a captured connection,
// which has only an address, is evaluated by the name that the client asked for.
type SyntheticIPTable struct {
	addressing func() Addressing
	now        func() time.Time

	mu     sync.Mutex
	byName map[string]*lease
	byAddr map[netip.Addr]*lease
	// reusable has the leases that had expired at the last search, and nextExpiry is when another can.
	reusable   []*lease
	nextExpiry time.Time

	answered      map[netip.Addr]bool // real answers in netrule.FakeIPRange, which bounds the map
	answeredNames boundedmap.Map[netip.Addr, string]
}

// lease is the assignment of a synthetic address to a name.
type lease struct {
	name   string
	addr   netip.Addr
	expiry time.Time
}

func (l *lease) extend(expiry time.Time) {
	if expiry.After(l.expiry) {
		l.expiry = expiry
	}
}

// NewSyntheticIPTable returns an empty table. It calls addressing on first use.
func NewSyntheticIPTable(addressing func() Addressing) *SyntheticIPTable {
	return &SyntheticIPTable{
		addressing: addressing,
		now:        time.Now,
		byName:     map[string]*lease{},
		byAddr:     map[netip.Addr]*lease{},
		answered:   map[netip.Addr]bool{},
	}
}

// allocate returns the synthetic addresses for name, for an answer with ttl. It returns nil if all are in use.
func (t *SyntheticIPTable) allocate(name string, ttl time.Duration) []netip.Addr {
	t.mu.Lock()
	defer t.mu.Unlock()
	leased := t.byName[name]
	if leased == nil {
		addr := t.findFreeAddr()
		if !addr.IsValid() {
			return nil
		}
		leased = &lease{name: name, addr: addr}
		t.byName[name] = leased
		t.byAddr[addr] = leased
	}
	leased.extend(t.now().Add(ttl + leaseSlack))
	bytes := syntheticIPv6Range.Addr().As16()
	copy(bytes[12:], leased.addr.AsSlice())
	return []netip.Addr{leased.addr, netip.AddrFrom16(bytes)}
}

// findFreeAddr returns an address that was never used or, if there is none, ends an expired lease. It needs t.mu.
func (t *SyntheticIPTable) findFreeAddr() netip.Addr {
	range4 := t.addressing().SyntheticIPs
	if !range4.IsValid() {
		return netip.Addr{}
	}
	bytes := range4.Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+uint32(len(t.byAddr))+1)
	if addr := netip.AddrFrom4(bytes); range4.Contains(addr) {
		return addr
	}
	now := t.now()
	for len(t.reusable) > 0 || t.collectExpired(now) {
		candidate := t.reusable[0]
		t.reusable = t.reusable[1:]
		if now.After(candidate.expiry) { // it may have been used since the search
			delete(t.byName, candidate.name)
			return candidate.addr
		}
	}
	return netip.Addr{}
}

// collectExpired fills t.reusable, and reports whether it found a lease. It needs t.mu.
func (t *SyntheticIPTable) collectExpired(now time.Time) bool {
	if !now.After(t.nextExpiry) {
		return false
	}
	t.nextExpiry = now.Add(leaseSlack)
	for _, leased := range t.byAddr {
		if now.After(leased.expiry) {
			t.reusable = append(t.reusable, leased)
		} else if leased.expiry.Before(t.nextExpiry) {
			t.nextExpiry = leased.expiry
		}
	}
	return len(t.reusable) > 0
}

// recordAnswer notes that the sandbox was given the real address addr for name.
func (t *SyntheticIPTable) recordAnswer(name string, addr netip.Addr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answeredNames.Put(addr, name, maxAnsweredAddrs)
	if netrule.FakeIPRange.Contains(addr) {
		t.answered[addr] = true
	}
}

// FindAnsweredName returns the name that last resolved to the real address addr, or "". Another name may have the
// same address, so the result is for reports and not for decisions.
func (t *SyntheticIPTable) FindAnsweredName(addr netip.Addr) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.answeredNames.Get(addr)
}

// RestoreName puts the name back in place of a synthetic address. It reports false for one that was never given out.
func (t *SyntheticIPTable) RestoreName(d netrule.Destination) (_ netrule.Destination, known bool) {
	if d.Name != "" {
		return d, true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	addr := d.Addr
	if syntheticIPv6Range.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	if leased := t.byAddr[addr]; leased != nil {
		leased.extend(t.now().Add(leaseSlack))
		d.Name = leased.name
		d.Addr = netip.Addr{}
		return d, true
	}
	d.Answered = t.answered[d.Addr]
	return d, d.Answered || (!t.addressing().SyntheticIPs.Contains(d.Addr) && !syntheticIPv6Range.Contains(d.Addr))
}
