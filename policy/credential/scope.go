package credential

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/textutil"
)

const httpsPort = 443

// Purpose is the class of requests that a scope allows.
type Purpose string

// The purposes.
const (
	PurposeAny       Purpose = ""
	PurposeGitAccess Purpose = "fetch and push"
	PurposeGitFetch  Purpose = "fetch"
	// PurposeUnapproved allows no request. It only provides the reason for the denial.
	PurposeUnapproved Purpose = "not approved"
)

// Scope is a set of HTTPS requests, on one port, in which a secret may be sent.
type Scope struct {
	// Host is canonical, and has a name or an address.
	Host netrule.Destination `json:"host"`
	// Subdomains selects the subdomains of Host instead of Host itself.
	Subdomains bool `json:"subdomains,omitempty"`
	// Path is a prefix of whole path segments, or a repository.
	Path    string  `json:"path,omitempty"`
	Purpose Purpose `json:"purpose,omitempty"`
	// CAFile contains the CA certificates that Git's configuration trusts for Host.
	CAFile string `json:"-"`
}

// ParseScope returns the scope of an HTTPS URL. It reports false for any other text.
func ParseScope(text string) (Scope, bool) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" {
		return Scope{}, false
	}
	port, err := textutil.ParsePort(cmp.Or(parsed.Port(), "443"))
	if err != nil {
		return Scope{}, false
	}
	host, err := netrule.NewDestination(netrule.TCP, parsed.Hostname(), port)
	if err != nil {
		return Scope{}, false
	}
	return Scope{Host: host, Path: strings.TrimRight(parsed.Path, "/")}, true
}

// ParseBinding parses NAME=HOST[,HOST]. Its errors do not quote the hosts, where a user may have put the secret.
func ParseBinding(text string) (variable string, scopes []Scope, err error) {
	variable, hosts, _ := strings.Cut(text, "=")
	if netrule.ParsePasswordVariable("$"+variable) == "" || hosts == "" {
		return "", nil, errors.New("expected NAME=HOST[,HOST]")
	}
	for host := range strings.SplitSeq(hosts, ",") {
		pattern, err := netrule.ParseHostPattern(strings.TrimSpace(host))
		isAddressRange := pattern.Name == "" && !pattern.Prefix.IsSingleIP()
		isTopLevelDomain := pattern.Subdomains && !strings.Contains(pattern.Name, ".")
		if err != nil || isAddressRange || isTopLevelDomain {
			return "", nil, fmt.Errorf("%s: expected hosts such as api.example.com, *.example.com or example.com:8443; "+
				"a bare * would give it to every host", variable)
		}
		destination := netrule.Destination{
			Protocol: netrule.TCP,
			Name:     pattern.Name,
			Addr:     pattern.Prefix.Addr(),
			Port:     cmp.Or(pattern.Port, httpsPort),
		}
		scopes = append(scopes, Scope{Host: destination, Subdomains: pattern.Subdomains})
	}
	return variable, scopes, nil
}

// Origin returns the scheme, the host pattern and any non-default port.
func (s Scope) Origin() string {
	host := strings.TrimSuffix(s.Host.String(), ":443")
	if s.Subdomains {
		return "https://*." + host
	}
	return "https://" + host
}

// URL returns the origin and the path.
func (s Scope) URL() string { return s.Origin() + s.Path }

func (s Scope) String() string {
	if s.Purpose == PurposeAny {
		return s.URL()
	}
	return s.URL() + " (" + string(s.Purpose) + ")"
}

// Covers reports whether the scope includes the host and port of destination.
func (s Scope) Covers(destination netrule.Destination) bool {
	switch {
	case destination.Port != s.Host.Port:
		return false
	case s.Subdomains:
		return strings.HasSuffix(destination.Name, "."+s.Host.Name)
	}
	return destination.Host() == s.Host.Host()
}

// cutPathPrefix returns the part of target's path after s.Path. It reports false unless the path is under s.Path
// however a server normalizes it.
func (s Scope) cutPathPrefix(target *url.URL) (suffix string, isUnderPath bool) {
	if s.Path == "" {
		return target.Path, true
	}
	suffix, hasPrefix := strings.CutPrefix(target.Path, s.Path)
	if s.Purpose != PurposeAny {
		suffix = strings.TrimPrefix(suffix, ".git")
	}
	mayTraverse := strings.Contains(suffix, "/..") || strings.ContainsAny(suffix, `\;%`)
	return suffix, hasPrefix && !mayTraverse && (suffix == "" || suffix[0] == '/')
}

func (s Scope) allowsRequest(method string, target *url.URL) bool {
	suffix, isUnderPath := s.cutPathPrefix(target)
	if !isUnderPath {
		return false
	}
	isFetch := (suffix == "/git-upload-pack" && target.RawQuery == "") ||
		(suffix == "/info/refs" && target.RawQuery == "service=git-upload-pack" && method == "GET")
	switch s.Purpose {
	case PurposeAny:
		return true
	case PurposeGitFetch:
		return isFetch
	case PurposeGitAccess:
		isDumbProtocolFetch := method == "GET" && (suffix == "/HEAD" || strings.HasPrefix(suffix, "/objects/"))
		isPush := suffix == "/info/refs" || suffix == "/git-receive-pack"
		return isFetch || isDumbProtocolFetch || isPush || strings.HasPrefix(suffix, "/info/lfs/")
	case PurposeUnapproved:
	}
	return false
}
