package inject

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// redaction is a secret that was sent to an origin, and what to show the sandbox if it comes back.
type redaction struct{ secret, replacement string }

const (
	maxRedactions = 1024
	// A shorter secret may well be an ordinary word of a page.
	minBodySecretLength = 16
)

func (v *Store) addRedaction(secret, replacement string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if secret != "" && !slices.ContainsFunc(v.redactions, func(e redaction) bool { return e.secret == secret }) {
		v.redactions = append(
			slices.Clone(v.redactions[max(len(v.redactions)-maxRedactions, 0):]),
			redaction{secret, replacement},
		)
	}
}

// RedactResponse takes secrets out of a response: from its headers, and from a body that is plain text.
func (v *Store) RedactResponse(resp *http.Response) {
	v.mu.RLock()
	redactions := v.redactions
	v.mu.RUnlock()
	if len(redactions) == 0 {
		return
	}
	redactHeader(resp.Header, redactions)
	if resp.StatusCode == http.StatusSwitchingProtocols || resp.Body == http.NoBody {
		return
	}
	body := &redactedBody{ReadCloser: resp.Body, onEnd: func() { redactHeader(resp.Trailer, redactions) }}
	contentType := resp.Header.Get("Content-Type")
	if resp.Header.Get("Content-Encoding") == "" &&
		(strings.HasPrefix(contentType, "text/") || strings.Contains(contentType, "json") ||
			strings.Contains(contentType, "xml")) {
		for _, e := range redactions {
			if len(e.secret) >= minBodySecretLength {
				body.secrets = append(body.secrets, []byte(e.secret))
			}
		}
	}
	resp.Body = body
}

func redactHeader(h http.Header, redactions []redaction) {
	for name, values := range h {
		for _, e := range redactions {
			if len(e.secret) >= minBodySecretLength && strings.Contains(strings.ToLower(name), strings.ToLower(e.secret)) {
				delete(h, name)
			}
			for i := range values {
				if name != "Content-Length" {
					values[i] = strings.ReplaceAll(
						strings.ReplaceAll(values[i], e.secret, e.replacement),
						url.QueryEscape(e.secret),
						e.replacement,
					)
				}
			}
		}
	}
}

// redactedBody replaces secrets with asterisks, which preserves lengths. It holds back only bytes that may
// be the start of one.
type redactedBody struct {
	io.ReadCloser
	secrets [][]byte
	onEnd   func()

	ready, pending []byte
	err            error
}

func (b *redactedBody) Read(p []byte) (n int, err error) {
	for len(b.ready) == 0 && b.err == nil {
		n, b.err = b.ReadCloser.Read(p)
		if b.err != nil {
			b.onEnd()
		}
		if b.secrets == nil {
			return n, b.err
		}
		data := append(b.pending, p[:n]...)
		keep := 0
		for _, secret := range b.secrets {
			if bytes.Contains(data, secret) {
				data = bytes.ReplaceAll(data, secret, bytes.Repeat([]byte("*"), len(secret)))
			}
			for size := min(len(secret)-1, len(data)); size > keep && b.err == nil; size-- {
				if bytes.HasSuffix(data, secret[:size]) {
					keep = size
				}
			}
		}
		b.ready = data[:len(data)-keep]
		b.pending = slices.Clone(data[len(data)-keep:])
	}
	n = copy(p, b.ready)
	b.ready = b.ready[n:]
	if len(b.ready) > 0 {
		return n, nil
	}
	return n, b.err
}
