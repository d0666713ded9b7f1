package lab

import (
	"strings"

	"github.com/miekg/dns"
)

// corporateZone has the records of the Kerberos realm CORP.TEST. The first KDC is a closed port. alias reaches the
// proxy by two CNAMEs, and balancer only by the PTR record of its address.
const corporateZone = `$ORIGIN corp.test.
$TTL 60
_kerberos._udp SRV 0 0 1 kdc
_kerberos._udp SRV 1 0 8888 kdc
_kerberos._tcp SRV 1 0 8888 kdc
kdc A 192.168.77.10
proxy A 192.168.77.10
alias CNAME intermediate
intermediate CNAME proxy
balancer A 192.168.77.1
1.77.168.192.in-addr.arpa. PTR proxy
`

// answerFromCorporateZone adds the records for the question of reply, and follows CNAMEs.
func answerFromCorporateZone(reply *dns.Msg) {
	question := reply.Question[0]
	reply.Rcode = dns.RcodeNameError
	for name := question.Name; name != ""; {
		var target string
		parser := dns.NewZoneParser(strings.NewReader(corporateZone), "", "")
		for record, ok := parser.Next(); ok; record, ok = parser.Next() {
			if !strings.EqualFold(record.Header().Name, name) {
				continue
			}
			reply.Rcode = dns.RcodeSuccess
			alias, isAlias := record.(*dns.CNAME)
			if isAlias || record.Header().Rrtype == question.Qtype {
				reply.Answer = append(reply.Answer, record)
			}
			if isAlias && question.Qtype != dns.TypeCNAME {
				target = alias.Target
			}
		}
		name = target
	}
}
