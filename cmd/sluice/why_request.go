package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
)

// parseRequest returns a request without a body to target, a URL whose scheme defaults to https.
func parseRequest(method, target string) (netrule.Destination, netrule.Request, error) {
	if !strings.Contains(target, "://") {
		target = "https://" + target
	}
	parsed, err := url.Parse(target)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return netrule.Destination{}, netrule.Request{}, fmt.Errorf("expected an http:// or https:// URL, not %q", target)
	}
	destination, _, err := suggest.ParseDestination(parsed.Scheme + "://" + parsed.Host)
	request := netrule.Request{Method: strings.ToUpper(method), Path: parsed.EscapedPath(), Query: parsed.RawQuery}
	return destination, request, err
}

func (w *whyCommand) explainRequest(ctx context.Context, p *policy.Policy, method, target string) error {
	destination, request, err := parseRequest(method, target)
	if err != nil {
		return err
	}
	dialer := newDiagnosticDialer(p)
	defer dialer.Close()
	finding := dialer.Explain(ctx, destination)
	if finding.Allowed && p.Network.FiltersRequests(finding.Destination) {
		finding.Verdict = p.Network.DecideRequest(finding.Destination, request)
	}
	subject := fmt.Sprintf("%s %s%s", request.Method, destination, cmp.Or(request.Path, "/"))
	err = w.out.Print(finding, func() { w.printVerdict(subject, finding.Verdict, destination.Host()) })
	if err == nil && !finding.Allowed {
		return newExitError(exitDenied)
	}
	return err
}
