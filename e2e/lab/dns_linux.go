package lab

import (
	"net"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

func (l *Lab) serveDNS() error {
	conn, err := net.ListenPacket("udp", netip.AddrPortFrom(DNS, 53).String())
	if err == nil {
		go func() {
			_ = (&dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(l.answerDNSQuery)}).ActivateAndServe()
		}()
	}
	return err
}

// answerDNSQuery knows the hosts' names, and more under example.test: rebind is the LAN host, alias leads there
// by two CNAMEs, a name under flip is the internet host once and the LAN host after that, mixed is both,
// and v6 has only IPv6. It never answers for a name under silent.test. corp.test is in corporateZone.
func (l *Lab) answerDNSQuery(w dns.ResponseWriter, query *dns.Msg) {
	q := query.Question[0]
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	name := strings.TrimSuffix(q.Name, ".")
	l.RecordTraffic("dns", name)
	var addrs []netip.Addr
	switch under := func(domain string) bool { return dns.IsSubDomain(domain+".", q.Name) }; {
	case under("silent.test"):
		return
	case under("corp.test"), name == "1.77.168.192.in-addr.arpa":
		answerFromCorporateZone(reply)
	case name == "alias.example.test":
		for _, target := range []string{"hop.example.test.", "rebind.example.test."} {
			reply.Answer = append(
				reply.Answer,
				&dns.CNAME{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeCNAME, Class: dns.ClassINET, Ttl: 60}, Target: target},
			)
			q.Name = target
		}
		addrs = []netip.Addr{LAN.V4}
	case under("flip.example.test"):
		addrs = []netip.Addr{LAN.V4}
		if q.Qtype == dns.TypeA {
			if _, asked := l.flipped.LoadOrStore(name, true); !asked {
				addrs = []netip.Addr{Internet.V4}
			}
		}
	case name == "mixed.example.test":
		addrs = []netip.Addr{LAN.V4, Internet.V4}
	case name == "v6.example.test":
		addrs = []netip.Addr{Internet.V6}
	case under("rebind.example.test"), under(LAN.Name), name == "proxy.lan.test":
		addrs = []netip.Addr{LAN.V4}
	case under(Internet.Name) && !under("missing.example.test"):
		addrs = []netip.Addr{Internet.V4}
	default:
		reply.Rcode = dns.RcodeNameError
	}
	header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET, Ttl: 60}
	for _, addr := range addrs {
		switch {
		case q.Qtype == dns.TypeA && addr.Is4():
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: addr.AsSlice()})
		case q.Qtype == dns.TypeAAAA && addr.Is6():
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		case q.Qtype == dns.TypeTXT:
			reply.Answer = append(reply.Answer, &dns.TXT{Hdr: header, Txt: []string{"from the lab"}})
		}
	}
	_ = w.WriteMsg(reply)
}
