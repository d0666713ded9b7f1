package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/net/html/charset"

	"github.com/sluice/sluice/launcher"
)

type fetchInput struct {
	URL    string `json:"url"`
	Offset int64  `json:"offset,omitempty" jsonschema:"how many bytes to skip"`
}

func fetchURL(ctx context.Context, session *launcher.Session, in fetchInput) (result, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, in.URL, nil)
	if err != nil {
		return result{}, err
	}
	client := session.Client()
	client.Timeout = 5 * time.Minute // this includes the time that the user takes to approve
	resp, err := client.Do(req)
	if err != nil {
		return result{}, err
	}
	defer resp.Body.Close()
	r := result{Status: resp.StatusCode}
	contentType := resp.Header.Get("Content-Type")
	_, _ = io.CopyN(io.Discard, resp.Body, in.Offset) // the next read returns the same error
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxOutput+1))
	if err != nil {
		return r, err
	}
	if bytes.IndexByte(body, 0) >= 0 {
		return r, fmt.Errorf("the reply is binary (%s); download it with the shell tool", contentType)
	}
	text := body[:min(len(body), maxOutput)]
	if encoding, _, certain := charset.DetermineEncoding(text, contentType); certain {
		text, _ = encoding.NewDecoder().Bytes(text) // invalid bytes become U+FFFD
	}
	r.Output = string(text)
	if len(body) > maxOutput {
		r.Output += fmt.Sprintf("\n[more follows, from offset %d]", max(in.Offset, 0)+maxOutput)
	}
	if resp.StatusCode >= http.StatusBadRequest {
		return r, fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return r, nil
}
