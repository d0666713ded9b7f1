package egress

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/sluice/sluice/policy/netrule"
)

// The limits of a RequestLine.
const (
	maxRecordedMethodBytes = 32
	maxRecordedPathBytes   = 1024
)

var errUnrequestedUpgrade = errors.New("the server switched protocols without being asked")

// RequestLine identifies a request in an event. It has no query, which may hold a secret.
type RequestLine struct {
	Method string `json:"method"`
	Path   string `json:"path,omitempty"`
}

// NewRequestLine returns the method and the escaped path of req.
func NewRequestLine(req *http.Request) RequestLine {
	method := cmp.Or(req.Method, http.MethodGet)
	path := cmp.Or(req.URL.EscapedPath(), "/")
	return RequestLine{
		Method: method[:min(len(method), maxRecordedMethodBytes)],
		Path:   path[:min(len(path), maxRecordedPathBytes)],
	}
}

// EvaluateRequest replaces the verdict of an open route with that of the request rules on req, if any apply.
func (r *Route) EvaluateRequest(req *http.Request) {
	if !r.Rules.HasRequestRules() {
		return
	}
	// A rule for an address applies to only that one of a name's addresses.
	for _, destination := range r.ListDestinations() {
		if r.IsOpen() && r.Rules.FiltersRequests(destination) {
			RemoveHTTP2Upgrade(req)
			r.Verdict = r.Rules.DecideRequest(destination, convertRequest(req))
			r.Request = NewRequestLine(req)
		}
	}
}

// RemoveHTTP2Upgrade removes an offer of cleartext HTTP/2 from req, which Java's client makes by default.
// The proxy would not see the requests that follow the upgrade.
func RemoveHTTP2Upgrade(req *http.Request) {
	if strings.Contains(strings.ToLower(strings.Join(req.Header["Upgrade"], ",")), "h2") {
		for _, name := range []string{"Upgrade", "Http2-Settings", "Connection"} {
			req.Header.Del(name)
		}
	}
}

func convertRequest(req *http.Request) netrule.Request {
	return netrule.Request{
		Method:  cmp.Or(req.Method, http.MethodGet),
		Path:    cmp.Or(req.URL.Opaque, req.URL.EscapedPath()),
		Query:   req.URL.RawQuery,
		Header:  req.Header,
		HasBody: req.ContentLength != 0,
	}
}

// ListDestinations returns the route's destination with each address that may be dialed.
func (r *Route) ListDestinations() []netrule.Destination {
	destinations := []netrule.Destination{r.Destination}
	for _, addr := range r.allowedAddrs[min(len(r.allowedAddrs), 1):] {
		other := r.Destination
		other.Addr = addr
		destinations = append(destinations, other)
	}
	return destinations
}
