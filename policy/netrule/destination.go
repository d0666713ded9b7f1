package netrule

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/sluice/sluice/policy/textutil"
)

// Protocol is the protocol by which a destination is reached.
type Protocol string

// The protocols.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	Ping Protocol = "ping"
	// DNS is a lookup of the name without a connection, so it has no port.
	DNS Protocol = "dns"
)

// Destination is the input of the decision. It has a name, an
// address, or a name and one address that the name resolved to.
type Destination struct {
	Protocol Protocol `json:"protocol"`
	// Name is canonical.
	Name string `json:"name,omitempty"`
	// Full is Name completed by a search domain, if one was used.
	Full string     `json:"full,omitempty"`
	Addr netip.Addr `json:"address,omitzero"`
	Port uint16     `json:"port,omitempty"`
	// Answered is set if Name is empty and Addr came from the host's resolver.
	Answered bool `json:"-"`
}

// NewDestination canonicalizes host, which is a name or an address.
func NewDestination(protocol Protocol, host string, port uint16) (Destination, error) {
	name, addr, err := canonicalizeHost(host)
	return Destination{Protocol: protocol, Name: name, Addr: addr, Port: port}, err
}

// ParseDestination parses HOST:PORT.
func ParseDestination(protocol Protocol, hostPort string) (Destination, error) {
	host, port, err := SplitPort(hostPort)
	if err == nil && port == 0 {
		err = fmt.Errorf("%q has no port", hostPort)
	}
	if err != nil {
		return Destination{}, err
	}
	return NewDestination(protocol, host, port)
}

// Host returns the name, or else the address.
func (d Destination) Host() string {
	if d.Name != "" {
		return d.Name
	}
	return d.Addr.String()
}

func (d Destination) String() string {
	if d.Port == 0 {
		return d.Host()
	}
	return net.JoinHostPort(d.Host(), strconv.Itoa(int(d.Port)))
}

// SplitPort splits off an optional port. A bare IPv6 address has none.
func SplitPort(text string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			text = text[1 : len(text)-1]
		}
		return text, 0, nil
	}
	port, err = textutil.ParsePort(digits)
	return host, port, err
}

// Underscores (SRV names, container names) and "--" in a label (CDN hosts) are
// in real use, though the strict profile rejects them.
var lookupProfile = idna.New(
	idna.MapForLookup(),
	idna.BidiRule(),
	idna.StrictDomainName(false),
	idna.CheckHyphens(false),
)

// canonicalizeHost returns the canonical form of host: either a name or an address.
func canonicalizeHost(host string) (string, netip.Addr, error) {
	name := host
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		name, err = lookupProfile.ToASCII(host)
		if err != nil || !utf8.ValidString(host) {
			return "", netip.Addr{}, fmt.Errorf("%q is not a valid international host name", host)
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if addr, err := netip.ParseAddr(name); err == nil {
		if addr.Zone() != "" {
			return "", netip.Addr{}, fmt.Errorf("%q: an address may not name an interface", host)
		}
		return "", canonicalizeAddr(addr), nil
	}
	if err := checkName(name); err != nil {
		return "", netip.Addr{}, fmt.Errorf("%q is not a host name or address: %w", host, err)
	}
	return name, netip.Addr{}, nil
}

// canonicalizeAddr returns the address that the kernel connects to for addr.
func canonicalizeAddr(addr netip.Addr) netip.Addr {
	addr = addr.Unmap().WithZone("")
	switch addr {
	case netip.IPv4Unspecified():
		return Loopback4
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return addr
}

// Loopback4 is 127.0.0.1.
var Loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// The limits of RFC 1035, 2.3.4.
const (
	maxNameBytes  = 253
	maxLabelBytes = 63
)

func checkName(name string) error {
	if len(name) > maxNameBytes {
		return errors.New("longer than 253 bytes")
	}
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabelBytes {
			return errors.New("each label must have 1 to 63 bytes")
		}
		for _, c := range []byte(label) {
			if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' && c != '_' {
				return fmt.Errorf("it contains %q", c)
			}
		}
	}
	// inet_aton reads 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and other
	// parsers disagree with it. No top-level domain is a number.
	digits := "0123456789"
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		label = hex
		digits = "0123456789abcdef"
	}
	if strings.Trim(label, digits) == "" {
		return errors.New("write an IPv4 address as four decimal numbers")
	}
	return nil
}

// IsLocalhost reports whether a canonical name always means loopback (RFC 6761).
func IsLocalhost(name string) bool { return isInDomain(name, "localhost") }

func isInDomain(name, domain string) bool {
	rest, ok := strings.CutSuffix(name, domain)
	return ok && (rest == "" || strings.HasSuffix(rest, "."))
}

// URLHostPort returns the host and port that a web URL leads to.
func URLHostPort(u *url.URL) string {
	port := u.Port()
	if port == "" && (u.Scheme == "http" || u.Scheme == "https") {
		port = strconv.Itoa(int(DefaultPort(u.Scheme)))
	}
	return net.JoinHostPort(u.Hostname(), port)
}
