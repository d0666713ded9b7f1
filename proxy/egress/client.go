package egress

import (
	"context"
	"net"
	"net/http"
	"slices"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

// Error is a connection of the caller's own that was denied or failed.
type Error struct{ Event }

func (e *Error) Error() string { return e.Summary() }

func (e *Error) Unwrap() error {
	if e.Failure == nil {
		return nil
	}
	return e.Failure
}

// Dial takes the one dial path for the caller itself.
func (dialer *Dialer) Dial(ctx context.Context, hostPort string) (net.Conn, error) {
	d, err := netrule.ParseDestination(netrule.TCP, hostPort)
	if err != nil {
		return nil, err
	}
	r := dialer.Authorize(ctx, Library, d)
	if r.IsOpen() && slices.ContainsFunc(r.ListDestinations(), r.Rules.FiltersRequests) {
		r.Verdict = settings.Verdict{
			Reason: "its requests are filtered, so only the HTTP client can reach it",
			Source: r.Source,
		}
	}
	conn := dialer.DialRoute(ctx, r)
	if conn == nil {
		return nil, &Error{r.Event}
	}
	dialer.config.OnEvent(r.Event)
	return conn, nil
}

// RoundTrip sends a request of the caller's own.
func (dialer *Dialer) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	d, err := netrule.ParseDestination(netrule.TCP, netrule.URLHostPort(req.URL))
	if err != nil {
		return nil, err
	}
	r := dialer.Authorize(req.Context(), Inbound(req.URL.Scheme), d)
	if r.Rules.HasRequestRules() {
		req = req.Clone(req.Context())
		req.Host = req.URL.Host // another Host could name a filtered server at the same address
		if req.ContentLength == 0 && req.Body != nil && req.Body != http.NoBody {
			req.ContentLength = -1 // for a client, 0 also means that the length is unknown
		}
		r.EvaluateRequest(req)
	}
	if r.IsOpen() {
		var hop netrule.Hop
		var failure *Failure
		resp, hop, failure = dialer.SendRequest(r, req)
		r.RecordAttempt(hop, failure)
	}
	dialer.config.OnEvent(r.Event)
	if !r.IsOpen() {
		return nil, &Error{r.Event}
	}
	return resp, nil
}
