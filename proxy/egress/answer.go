package egress

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// Answer is the result of a lookup.
type Answer struct {
	Addrs []netip.Addr
	// Aliases are the targets of the CNAME records that lead from the name to Addrs, in order.
	Aliases []string
	// Expiry is when the first of the records expires. It is zero if that is unknown.
	Expiry time.Time
}

// recordCollector notes what Go's resolver does not report: the aliases and the TTLs in the replies that it reads.
type recordCollector struct {
	mu      sync.Mutex
	targets map[string]string // by owner, in lower case
	expiry  time.Time
}

// collectingConn passes each reply to a recordCollector. It embeds the concrete type, because the resolver omits
// the length prefix only for a net.PacketConn.
type collectingConn struct {
	*net.UDPConn
	collector *recordCollector
}

func (c collectingConn) Read(p []byte) (int, error) {
	length, err := c.UDPConn.Read(p)
	var reply dns.Msg
	if err == nil && reply.Unpack(p[:length]) == nil {
		c.collector.addRecords(reply.Answer)
	}
	return length, err
}

func (c *recordCollector) addRecords(records []dns.RR) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range records {
		expiry := time.Now().Add(time.Duration(record.Header().Ttl) * time.Second)
		if c.expiry.IsZero() || expiry.Before(c.expiry) {
			c.expiry = expiry
		}
		if alias, isAlias := record.(*dns.CNAME); isAlias {
			c.targets[strings.ToLower(alias.Hdr.Name)] = strings.ToLower(alias.Target)
		}
	}
}

// buildAnswer adds what has been collected for name to addrs.
func (c *recordCollector) buildAnswer(name string, addrs []netip.Addr) Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := Answer{Addrs: addrs, Expiry: c.expiry}
	// The bound ends a cycle.
	for target := c.targets[name+"."]; target != "" && len(answer.Aliases) < len(c.targets); target = c.targets[target] {
		answer.Aliases = append(answer.Aliases, strings.TrimSuffix(target, "."))
	}
	return answer
}
