package lab

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
)

// TrafficRecord is something that reached a server: a connection, a datagram, a query or data.
type TrafficRecord struct {
	// Host is the server's name, or "dns".
	Host string
	// Text is the name that was asked for, or what the sink was sent.
	Text string
}

const maxTrafficRecords = 100_000

// RecordTraffic records what reached the server host.
func (l *Lab) RecordTraffic(host, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.traffic) < maxTrafficRecords {
		l.traffic = append(l.traffic, TrafficRecord{host, text})
	}
}

// CaptureTraffic returns a function that lists what the servers have received since this call.
func (l *Lab) CaptureTraffic() func() []TrafficRecord {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := len(l.traffic)
	return func() []TrafficRecord {
		l.mu.Lock()
		defer l.mu.Unlock()
		return slices.Clone(l.traffic[from:])
	}
}

// AwaitSentinel sends a query to the resolver and a request to each server, and waits for the replies.
// Traffic that was sent earlier over the same links has then been recorded.
func (l *Lab) AwaitSentinel() error {
	query := new(dns.Msg).SetQuestion("sentinel.example.test.", dns.TypeA)
	client := dns.Client{Timeout: sentinelTimeout}
	_, _, err := client.Exchange(query, netip.AddrPortFrom(DNS, 53).String())
	for _, host := range []Host{Internet, LAN} {
		client := http.Client{Timeout: sentinelTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
		response, getErr := client.Get("http://" + host.V4.String() + "/ok")
		if getErr == nil {
			getErr = response.Body.Close()
		}
		err = errors.Join(err, getErr)
	}
	return err
}

const sentinelTimeout = 10 * time.Second
