package inject

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

func TestSecretIsRedactedAcrossReads(t *testing.T) {
	const secret = "real-token-0123456789"
	text := "real-" + secret + secret + " real"
	var store Store
	store.addRedaction(secret, "placeholder")
	resp := &http.Response{
		Header: http.Header{"Content-Type": {"text/plain"}, "Key": {secret}},
		Body:   io.NopCloser(iotest.OneByteReader(strings.NewReader(text))),
	}
	store.RedactResponse(resp)
	body, err := io.ReadAll(resp.Body)
	expected := strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
	if err != nil || string(body) != expected {
		t.Errorf("body = %q, %v; expected %q", body, err, expected)
	}
	if key := resp.Header.Get("Key"); key != "placeholder" {
		t.Errorf("Key header = %q, expected the placeholder", key)
	}
}
