package netrule

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/sluice/sluice/policy/textutil"
)

// Scheme is the protocol of an upstream proxy.
type Scheme string

// The schemes. SchemeDirect means no proxy.
const (
	SchemeDirect  Scheme = ""
	SchemeHTTP    Scheme = "http"
	SchemeHTTPS   Scheme = "https"
	SchemeSOCKS4  Scheme = "socks4"
	SchemeSOCKS4A Scheme = "socks4a"
	SchemeSOCKS5  Scheme = "socks5"
	// SchemeInvalid is the hop of an invalid proxy variable. Connections that select it fail.
	SchemeInvalid Scheme = "invalid"
)

// DefaultPort returns the port that a URL with scheme implies, or 0 if it is not known.
func DefaultPort(scheme string) uint16 {
	switch scheme {
	case "http", "ws":
		return 80
	case "https", "wss":
		return 443
	case "ssh":
		return 22
	case "socks4", "socks4a", "socks5":
		return 1080
	case "postgres", "postgresql":
		return 5432
	case "git":
		return 9418
	}
	return 0
}

// Hop is an upstream proxy, without its credentials. The zero value is the direct route.
type Hop struct {
	Scheme Scheme
	At     Destination
	// SocketPath replaces At for a SOCKS proxy on a Unix socket.
	SocketPath string
}

func (h Hop) String() string {
	if h.Scheme == SchemeDirect {
		return "direct"
	}
	if h.Scheme == SchemeInvalid {
		return "an invalid proxy"
	}
	if h.SocketPath != "" {
		return string(h.Scheme) + "://localhost" + (&url.URL{Path: h.SocketPath}).EscapedPath()
	}
	return string(h.Scheme) + "://" + h.At.String()
}

// Login is the credentials for an upstream proxy. If only User is set, the password is in the credential store.
type Login struct{ User, Password string }

// String omits the password.
func (l Login) String() string { return l.User }

var errInvalidProxyURL = errors.New(
	"expected a URL such as http://proxy.example.com:3128, with http, https, socks4, socks4a, socks5 or socks5h",
)

// parseProxyScheme returns the scheme that curl means by name.
func parseProxyScheme(name string) (scheme Scheme, isSupported bool) {
	scheme = Scheme(strings.ToLower(name))
	switch scheme {
	case "socks":
		return SchemeSOCKS4, true
	case "socks5h":
		return SchemeSOCKS5, true
	case SchemeHTTP, SchemeHTTPS, SchemeSOCKS4, SchemeSOCKS4A, SchemeSOCKS5:
		return scheme, true
	default:
		return "", false
	}
}

// ParseHop parses a proxy's URL. Its error never quotes text, which may contain a password.
func ParseHop(text string) (Hop, Login, error) { return parseHop(text, DefaultPort("http")) }

// parseHop is [ParseHop] with httpPort as the default port of an HTTP proxy. It does not use net/url, which
// rejects much that curl accepts, such as the backslash of DOMAIN\user.
func parseHop(text string, httpPort uint16) (Hop, Login, error) {
	text = strings.TrimSpace(text)
	schemeName, authority, hasScheme := strings.Cut(text, ":/")
	if hasScheme {
		authority = strings.TrimLeft(authority, "/")
	} else {
		schemeName = "http"
		authority = text
	}
	var path string
	if index := strings.IndexAny(authority, "/?#"); index >= 0 {
		// An unescaped delimiter in a password would otherwise turn the user name into the host.
		if !strings.Contains(authority[:index], "@") && strings.HasSuffix(authority[:index], ":") &&
			strings.Contains(authority, "@") {
			return Hop{}, Login{}, errInvalidProxyURL
		}
		path, _, _ = strings.Cut(strings.ReplaceAll(authority[index:], "#", "?"), "?")
		authority = authority[:index]
	}
	var userinfo string
	if index := strings.LastIndex(authority, "@"); index >= 0 {
		userinfo = authority[:index]
		authority = authority[index+1:]
	}
	scheme, isSupported := parseProxyScheme(schemeName)
	host, port, err := SplitPort(strings.TrimSuffix(authority, ":"))
	if err != nil || !isSupported || strings.ContainsFunc(userinfo, unicode.IsControl) {
		return Hop{}, Login{}, errInvalidProxyURL
	}
	if port == 0 && scheme == SchemeHTTP {
		port = httpPort
	} else if port == 0 {
		port = DefaultPort(string(scheme))
	}
	address, err := parseProxyHost(host, port)
	if err != nil {
		return Hop{}, Login{}, errInvalidProxyURL
	}
	hop := Hop{Scheme: scheme, At: address}
	if scheme != SchemeHTTP && scheme != SchemeHTTPS && address.Name == "localhost" && len(path) > len("/") {
		hop = Hop{Scheme: scheme, SocketPath: unescapePercent(path)}
	}
	user, password, _ := strings.Cut(userinfo, ":")
	return hop, Login{User: unescapePercent(user), Password: unescapePercent(password)}, nil
}

// parseProxyHost also accepts the address forms that a destination may not have: an IPv6 zone, and those of inet_aton.
func parseProxyHost(host string, port uint16) (Destination, error) {
	if addr, err := netip.ParseAddr(strings.Replace(host, "%25", "%", 1)); err == nil && addr.Zone() != "" {
		return Destination{Protocol: TCP, Addr: addr, Port: port}, nil
	}
	host = unescapePercent(host)
	if addr, isAddress := parseLegacyIPv4(host); isAddress {
		host = addr.String()
	}
	return NewDestination(TCP, host, port)
}

// parseLegacyIPv4 parses one to four decimal, octal or hexadecimal numbers. The last fills the remaining bytes.
func parseLegacyIPv4(host string) (addr netip.Addr, isAddress bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 || strings.Contains(host, "_") {
		return netip.Addr{}, false
	}
	var value uint64
	for index, part := range parts {
		bitCount := 8
		if index == len(parts)-1 {
			bitCount = 32 - 8*index
		}
		number, err := strconv.ParseUint(part, 0, bitCount)
		if err != nil {
			return netip.Addr{}, false
		}
		value = value<<bitCount | number
	}
	return netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, uint32(value)))
}

var percentEscape = textutil.LazyRegexp(`%[[:xdigit:]]{2}`)

// unescapePercent decodes the percent escapes in text and, like curl, keeps any other percent sign.
func unescapePercent(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	return percentEscape().ReplaceAllStringFunc(text, func(escape string) string {
		decoded, _ := url.PathUnescape(escape) // the pattern matches only valid escapes
		return decoded
	})
}
