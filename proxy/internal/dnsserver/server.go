// Package dnsserver answers the DNS queries of a sandbox, with real or synthetic addresses.
package dnsserver

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
)

const (
	// defaultTTL applies to a name that was not looked up in DNS.
	defaultTTL    = 5 * time.Second
	maxQueryBytes = 1232
)

// maxQueries limits the queries in flight.
const maxQueries = 512

// Server is a DNS server.
type Server struct {
	ctx          context.Context
	dialer       *egress.Dialer
	table        *SyntheticIPTable
	requiresName func(name string) bool
	queryCount   atomic.Int32
}

// New returns a server whose lookups end with ctx. requiresName selects the names that get a synthetic
// address even if the rules do not need one.
func New(ctx context.Context, dialer *egress.Dialer, table *SyntheticIPTable, requiresName func(string) bool) *Server {
	return &Server{ctx: ctx, dialer: dialer, table: table, requiresName: requiresName}
}

var (
	errTooManyQueries = errors.New("more DNS queries at once than the limit of 512")
	errTooManyNames   = errors.New("more host names than there are synthetic addresses")
)

// Answer returns the response to query.
func (s *Server) Answer(query *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	if options := query.IsEdns0(); options != nil {
		reply.SetEdns0(maxQueryBytes, false)
		if options.Version() != 0 {
			reply.Rcode = dns.RcodeBadVers
			return reply
		}
	}
	if query.Opcode != dns.OpcodeQuery || len(query.Question) != 1 || query.Question[0].Qclass != dns.ClassINET {
		reply.Rcode = dns.RcodeNotImplemented
		return reply
	}
	q := query.Question[0]
	d, err := netrule.NewDestination(netrule.DNS, q.Name, 0)
	if err != nil || d.Name == "" {
		reply.Rcode = dns.RcodeNameError
		return reply
	}
	e := egress.Event{Time: time.Now(), Inbound: egress.DNS, Destination: d, Verdict: settings.Verdict{Allowed: true}}
	defer s.queryCount.Add(-1)
	switch {
	case s.queryCount.Add(1) > maxQueries:
		e.Failure = &egress.Failure{Stage: egress.Overload, Err: errTooManyQueries}
	case q.Qtype == dns.TypeA || q.Qtype == dns.TypeAAAA:
		reply.Answer = s.resolveAddressRecords(q, &e)
	default:
		s.forwardQuery(q, reply, &e)
	}
	switch {
	case e.Denied() || (e.Failure != nil && egress.IsNotFound(e.Failure)):
		reply.Rcode = dns.RcodeNameError
	case e.Failure != nil:
		reply.Rcode = dns.RcodeServerFailure
	}
	// Programs ask for reverse names on their own and carry on without them.
	if (e.Denied() && q.Qtype != dns.TypePTR) || reply.Rcode == dns.RcodeServerFailure {
		s.dialer.Report(e)
	}
	return reply
}

// resolveSynthetic returns synthetic addresses for e's name, with the aliases and the expiry of the real ones.
// A denied name gets them too, so that the denial of its connection can name the port.
func (s *Server) resolveSynthetic(rules *netrule.RuleSet, e *egress.Event) egress.Answer {
	var answer egress.Answer
	name := e.Destination.Name
	if rules.UpstreamProxy() == nil { // otherwise the host's resolver may not know the name, or never answer
		lookup := *e
		answer = s.dialer.Resolve(s.ctx, rules.HostNetwork(), rules.DecideName, &lookup, nil)
		e.Destination = lookup.Destination
		if lookup.Failure != nil && egress.IsNotFound(lookup.Failure) {
			e.Failure = lookup.Failure
			return egress.Answer{}
		}
	}
	answer.Addrs = s.table.allocate(name, computeTTL(answer))
	if answer.Addrs == nil {
		e.Failure = &egress.Failure{Stage: egress.Overload, Err: errTooManyNames}
	}
	return answer
}

func computeTTL(answer egress.Answer) time.Duration {
	if answer.Expiry.IsZero() {
		return defaultTTL
	}
	return max(time.Until(answer.Expiry).Round(time.Second), 0)
}

func (s *Server) resolveAddressRecords(q dns.Question, e *egress.Event) (records []dns.RR) {
	var answer egress.Answer
	name := e.Destination.Name
	rules := s.dialer.Rules()
	if s.needsName(rules, name) && !netrule.IsLocalhost(name) {
		answer = s.resolveSynthetic(rules, e)
	} else {
		answer = s.dialer.Resolve(s.ctx, rules.HostNetwork(), rules.DecideName, e, nil)
		for _, addr := range answer.Addrs {
			s.table.recordAnswer(name, addr.Unmap())
		}
	}
	if len(answer.Addrs) == 0 {
		return nil
	}
	if fullName := e.Destination.Full; fullName != "" {
		answer.Aliases = slices.Concat([]string{fullName}, answer.Aliases)
	}
	header := dns.RR_Header{Name: q.Name, Rrtype: dns.TypeCNAME, Class: dns.ClassINET}
	header.Ttl = uint32(computeTTL(answer).Seconds())
	for _, alias := range answer.Aliases {
		records = append(records, &dns.CNAME{Hdr: header, Target: dns.Fqdn(alias)})
		header.Name = dns.Fqdn(alias)
	}
	header.Rrtype = q.Qtype
	for _, addr := range answer.Addrs {
		addr = addr.Unmap()
		switch {
		case q.Qtype == dns.TypeA && addr.Is4():
			records = append(records, &dns.A{Hdr: header, A: addr.AsSlice()})
		case q.Qtype == dns.TypeAAAA && addr.Is6() && (s.table.addressing().IPv6 || addr.IsLoopback()):
			records = append(records, &dns.AAAA{Hdr: header, AAAA: addr.AsSlice()})
		}
	}
	return records
}

// forwardQuery asks the host's resolvers for a record that is not an address. The query
// is made anew from the canonical name, so nothing else of the client's goes out.
func (s *Server) forwardQuery(q dns.Question, reply *dns.Msg, e *egress.Event) {
	rules := s.dialer.Rules()
	// Clients ask for these beside every address. Their hints would lead around the synthetic addresses.
	if s.needsName(rules, e.Destination.Name) &&
		slices.Contains([]uint16{dns.TypeHTTPS, dns.TypeSVCB, dns.TypeANY}, q.Qtype) {
		return
	}
	e.Verdict = rules.DecideName(e.Destination)
	if !e.Allowed {
		return
	}
	query := new(dns.Msg).SetQuestion(e.Destination.Name+".", q.Qtype).SetEdns0(maxQueryBytes, false)
	err := errors.New("the host has no name server")
	for _, server := range rules.HostNetwork().Nameservers {
		var answer *dns.Msg
		for _, network := range []string{"udp", "tcp"} {
			client := dns.Client{Net: network}
			answer, _, err = client.ExchangeContext(s.ctx, query, net.JoinHostPort(server, "53"))
			if err != nil || !answer.Truncated {
				break
			}
		}
		if err == nil {
			reply.Rcode = answer.Rcode & 0xf
			reply.Answer = answer.Answer
			reply.Ns = answer.Ns
			return
		}
	}
	e.Failure = &egress.Failure{Stage: egress.Resolving, Err: err}
}

// ServePacketConn answers UDP queries until conn is closed.
func (s *Server) ServePacketConn(conn net.PacketConn) {
	buf := make([]byte, maxQueryBytes)
	for {
		n, from, err := conn.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		query := new(dns.Msg)
		if err != nil || query.Unpack(buf[:n]) != nil || query.Response {
			continue
		}
		go func() {
			size := dns.MinMsgSize
			if opt := query.IsEdns0(); opt != nil {
				size = int(opt.UDPSize())
			}
			reply := s.Answer(query)
			reply.Truncate(size)
			if data, err := reply.Pack(); err == nil {
				_, _ = conn.WriteTo(data, from) // the client asks again
			}
		}()
	}
}

// ServeConn answers TCP queries until c fails or is idle for idleTimeout, and closes it.
func (s *Server) ServeConn(c net.Conn, idleTimeout time.Duration) {
	defer c.Close()
	conn := dns.Conn{Conn: c}
	for {
		_ = c.SetDeadline(time.Now().Add(idleTimeout))
		query, err := conn.ReadMsg()
		if err != nil {
			return
		}
		if err := conn.WriteMsg(s.Answer(query)); err != nil {
			return
		}
	}
}

// needsName reports whether name must get a synthetic address, so that a captured connection can be mapped back to it.
func (s *Server) needsName(rules *netrule.RuleSet, name string) bool {
	return rules.NeedsNames() || s.requiresName(name)
}
