package suggest

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Target is a host, or a set of hosts, that the user asks to allow.
type Target struct {
	// Destination is the host, or a representative of Pattern.
	Destination netrule.Destination
	// Pattern is the wildcard name or CIDR block, if the target is one.
	Pattern string
}

// ParseTarget parses *.NAME, a CIDR block, or anything that ParseDestination accepts.
func ParseTarget(text string) (Target, error) {
	var target Target
	representative := text
	if domain, isWildcard := strings.CutPrefix(text, "*."); isWildcard {
		representative = "any." + domain
		target.Pattern = text
	} else if prefix, err := netip.ParsePrefix(text); err == nil {
		representative = prefix.Addr().String()
		target.Pattern = text
	}
	var err error
	target.Destination, _, err = ParseDestination(representative)
	return target, err
}

// IsPath reports whether text is absolute, or starts with ~, . or .. as its first component. No host name does.
func IsPath(text string) bool {
	firstComponent, _, _ := strings.Cut(text, "/")
	return text != "" && slices.Contains([]string{"", "~", ".", ".."}, firstComponent)
}

// ComputeFix returns the changes that lift denial, the verdict on t.Destination. It fails if that would remove a
// rule that blocks more than t.
func (t Target) ComputeFix(denial settings.Verdict) (settings.Fix, error) {
	destination := t.Destination
	if denial.Alternative != "" {
		return nil, &textutil.HintError{
			Err:  fmt.Errorf("%s is denied: %s", destination, denial.Why()),
			Hint: denial.Alternative,
		}
	}
	fix := slices.Clone(denial.Fix)
	if len(fix) == 0 {
		return nil, fmt.Errorf("%s cannot be allowed: %s", destination, denial.Why())
	}
	exactRules := []string{destination.Host(), destination.String(), t.Pattern}
	for index, edit := range fix.Edits() {
		if edit.Op == settings.OpRemove && !slices.Contains(exactRules, edit.Value) {
			return nil, &textutil.HintError{
				Err:  fmt.Errorf("%s is blocked by a wider rule: %s", destination, denial.Why()),
				Hint: denial.Fix.String(),
			}
		}
		if edit.Op == settings.OpAdd && t.Pattern != "" {
			fix[index].Value = t.Pattern
		}
	}
	return fix, nil
}

// ParseDestination parses HOST, HOST:PORT or a URL. The port is 0 if text neither gives nor implies one.
func ParseDestination(text string) (destination netrule.Destination, scheme string, err error) {
	var host string
	var port uint16
	if strings.Contains(text, "://") {
		scheme, host, port, err = splitURL(text)
	} else {
		host, port, err = netrule.SplitPort(text)
	}
	if err != nil {
		return destination, "", err
	}
	protocol := netrule.TCP
	if scheme == "udp" {
		protocol = netrule.UDP
	}
	destination, err = netrule.NewDestination(protocol, host, port)
	return destination, scheme, err
}

func splitURL(text string) (scheme, host string, port uint16, err error) {
	parsed, err := url.Parse(text)
	if err != nil {
		// The outer error quotes the URL, which may contain a password.
		return "", "", 0, fmt.Errorf("not a URL: %w", errors.Unwrap(err))
	}
	port = netrule.DefaultPort(parsed.Scheme)
	if parsed.Port() != "" {
		port, err = textutil.ParsePort(parsed.Port())
	}
	return parsed.Scheme, parsed.Hostname(), port, err
}
