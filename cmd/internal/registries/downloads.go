package registries

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	fetchTimeout     = 10 * time.Second
	maxDocumentBytes = 1 << 20
)

// ListDownloadServers asks r where its packages are stored, if its protocol lets that be another host. It sends no
// credentials.
func (r Registry) ListDownloadServers(ctx context.Context, transport http.RoundTripper) ([]Registry, error) {
	switch r.Protocol {
	case CargoIndex:
		document, err := r.fetchDocument(ctx, transport, "config.json")
		if err != nil {
			return nil, err
		}
		var config struct {
			DownloadURL string `json:"dl"`
		}
		if err := json.Unmarshal(document, &config); err != nil {
			return nil, fmt.Errorf("parse config.json: %w", err)
		}
		return parseRegistries(Static, []string{config.DownloadURL})
	case PythonIndex:
		// Only a project's page has links to files. A mirror of the public index has pip; a private index need not, so
		// a failure is not reported.
		document, _ := r.fetchDocument(ctx, transport, "pip/")
		const wheelLinkPattern = `href=["'](https?://[^/"'\s]+)/[^"']*\.whl[#?"']`
		return parseRegistries(Static, findValues(wheelLinkPattern, string(document)))
	}
	return nil, nil
}

func (r Registry) fetchDocument(ctx context.Context, transport http.RoundTripper, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	location := strings.TrimSuffix(r.URL.String(), "/") + "/" + name
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	// Unlike those of http.Client, a transport's errors do not quote the URL.
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s has status %d", name, response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
}
