package netrule

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// HostPattern is a parsed item of a host list. With neither Name nor Prefix it is "*".
type HostPattern struct {
	// Name is canonical. Subdomains is set if it was written as *.Name.
	Name       string
	Subdomains bool
	Prefix     netip.Prefix
	// Port is 0 for every port.
	Port uint16
}

// ParseHostPattern parses a name, *.name, *, an address or a CIDR block, with an optional :port.
func ParseHostPattern(text string) (HostPattern, error) {
	if strings.Contains(text, "://") {
		return HostPattern{}, fmt.Errorf("%q is a URL", text)
	}
	host, port, err := SplitPort(text)
	if err != nil {
		return HostPattern{}, err
	}
	if host == "*" {
		return HostPattern{Port: port}, nil
	}
	if strings.Contains(host, "/") {
		prefix, err := netip.ParsePrefix(host)
		if err != nil {
			return HostPattern{}, fmt.Errorf("%q is not a CIDR block", host)
		}
		const mappedPrefixBits = 96 // ::ffff:0:0/96
		if prefix.Addr().Is4In6() && prefix.Bits() >= mappedPrefixBits {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedPrefixBits)
		}
		return HostPattern{Prefix: prefix.Masked(), Port: port}, nil
	}
	host, subdomains := strings.CutPrefix(host, "*.")
	name, addr, err := canonicalizeHost(host)
	switch {
	case err != nil:
		return HostPattern{}, err
	case !addr.IsValid():
		return HostPattern{Name: name, Subdomains: subdomains, Port: port}, nil
	case subdomains:
		return HostPattern{}, errors.New("an address has no subdomains")
	}
	return HostPattern{Prefix: netip.PrefixFrom(addr, addr.BitLen()), Port: port}, nil
}

// hostRule is a pattern and the entry that it was parsed from.
type hostRule struct {
	settings.Entry
	HostPattern
	// requests is nil for a host rule. Otherwise it holds every request rule with this pattern, and Entry is the first.
	requests *requestTree
}

// parseHostRule parses an item of a host list, or of a request list, for which it also returns the rest of the rule.
func parseHostRule(entry settings.Entry) (_ *hostRule, request *requestPattern, err error) {
	rule := &hostRule{Entry: entry}
	text := textutil.TrimInvisible(entry.Text)
	expected := "a name, *.name, *, an address or a CIDR block, with an optional :port"
	if entry.Key == settings.AllowedRequests || entry.Key == settings.BlockedRequests {
		expected = "METHOD[,METHOD] HOST[:PORT][/PATH], as in 'GET,HEAD api.example.test/v1/**'"
		rule.HostPattern, request, err = parseRequestRule(text)
	} else {
		rule.HostPattern, err = ParseHostPattern(text)
	}
	if err != nil {
		return nil, nil, entry.Source.Errorf("%s: %w; expected %s", entry.Key.ShortName(), err, expected)
	}
	return rule, request, nil
}

// CheckHostEntry returns a [settings.Error] if entry is not a valid item of a host list or a request list.
func CheckHostEntry(entry settings.Entry) error {
	_, _, err := parseHostRule(entry)
	return err
}
