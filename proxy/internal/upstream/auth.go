package upstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/go-ntlmssp"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/relay"
	"github.com/sluice/sluice/proxy/upstreamhelper"
)

// method is a way to authenticate.
type method string

const (
	anonymous method = ""
	negotiate method = "Negotiate"
	ntlm      method = "NTLM"
	basic     method = "Basic"
)

const (
	// rejectionTTL is how long a rejected password is held back, by every run, so as not to lock the account.
	rejectionTTL = 10 * time.Minute
	// firstAttemptTimeout is how long others wait for the first try of a password. A rejection comes sooner
	// than a slow origin.
	firstAttemptTimeout = 5 * time.Second
	// credentialStoreTimeout bounds the wait for a credential store, which may be locked and asking nobody.
	credentialStoreTimeout = 15 * time.Second
)

type accountKey struct {
	hop   netrule.Hop
	login netrule.Login
}

// account is what is known about logging in to one proxy.
type account struct {
	accountKey
	client           *Client
	firstAttemptLock chan struct{} // held while an unproven password is tried

	mu             sync.Mutex
	method         method
	verified       bool
	rejectionTime  time.Time
	storedPassword string // the credential store's password
	negotiateErr   error  // why Negotiate was given up
	offeredSchemes string
}

func (c *Client) getAccount(hop netrule.Hop, login netrule.Login) *account {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := accountKey{hop, login}
	if c.accounts[key] == nil {
		c.accounts[key] = &account{accountKey: key, client: c, firstAttemptLock: make(chan struct{}, 1)}
	}
	return c.accounts[key]
}

func (a *account) getState() (m method, verified bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.method, a.verified
}

func (a *account) setMethod(m method) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.method = m
}

// ticketError is a failure to make a Negotiate token.
type ticketError struct{ error }

// sendWithAuth calls try with one method after another, as the proxy asks, until it gets a reply other than 407.
func (a *account) sendWithAuth(
	ctx context.Context,
	repeatable bool,
	try func(method) (*http.Response, error),
) (*http.Response, error) {
	for range 4 {
		resp, sent, err := a.attemptAuth(ctx, try)
		if resp != nil || err != nil {
			return resp, err
		}
		if !repeatable && sent {
			break
		}
	}
	return nil, newError(a.hop, "asks to authenticate again (407)")
}

// attemptAuth returns neither a reply nor an error if there is another method to try.
func (a *account) attemptAuth(
	ctx context.Context,
	try func(method) (*http.Response, error),
) (_ *http.Response, sent bool, _ error) {
	m, verified := a.getState()
	if (m == basic || m == ntlm) && !verified {
		select {
		case a.firstAttemptLock <- struct{}{}:
			release := sync.OnceFunc(func() { <-a.firstAttemptLock })
			defer release()
			_, verified = a.getState()
			if verified {
				release()
			}
		case <-time.After(firstAttemptTimeout):
		case <-ctx.Done():
		}
	}
	resp, err := try(m)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch ticketErr, ok := errors.AsType[ticketError](err); {
	case ok:
		a.negotiateErr = ticketErr.error
	case err != nil:
		return nil, true, err
	case resp.StatusCode != http.StatusProxyAuthRequired:
		a.verified = true
		if a.client.config.Retry {
			a.rejectionMarker().Clear()
		}
		return resp, true, nil
	default:
		a.recordChallenge(m, resp)
	}
	return nil, err == nil, a.selectNextMethod(m)
}

func (a *account) recordChallenge(m method, resp *http.Response) {
	var names []string
	for _, challenge := range resp.Header.Values("Proxy-Authenticate") {
		for part := range strings.SplitSeq(challenge, ",") {
			if name, _, _ := strings.Cut(strings.TrimSpace(part), " "); name != "" && !strings.ContainsAny(name, `="`) {
				names = append(names, name)
			}
		}
	}
	if resp.Body != nil {
		resp.Body.Close()
	}
	a.offeredSchemes = cmp.Or(a.offeredSchemes, strings.Join(names, ", "))
	switch m {
	case negotiate:
		a.negotiateErr = errors.New("it rejected the Kerberos ticket")
	case basic, ntlm:
		a.rejectionTime = time.Now()
		_ = a.rejectionMarker().Set() // this run remembers it anyway
	case anonymous:
	}
}

// selectNextMethod picks the best method that is left after one has failed. The caller holds a.mu.
func (a *account) selectNextMethod(failed method) error {
	offers := func(m method) bool {
		return slices.ContainsFunc(
			strings.Split(a.offeredSchemes, ", "),
			func(name string) bool { return strings.EqualFold(name, string(m)) },
		)
	}
	a.verified = false
	switch {
	case failed == basic || failed == ntlm:
		return a.newRejectionError()
	case a.method != failed: // another connection has moved on already
	case failed == anonymous && offers(negotiate):
		a.method = negotiate
	case a.login.User != "" && offers(ntlm):
		a.method = ntlm
	case a.login.User != "" && offers(basic):
		a.method = basic
	case failed == negotiate:
		return newError(a.hop, "needs authentication (407; it offers %s): %w", a.offeredSchemes, a.negotiateErr)
	default:
		return newError(
			a.hop,
			"needs authentication (407; it offers %s); for Basic or NTLM, set proxy.username and proxy.password",
			a.offeredSchemes,
		)
	}
	return nil
}

func (a *account) newRejectionError() error {
	return newError(
		a.hop,
		"rejected the password (407; it offers %s); it is held back for %s, or until it changes or sluice doctor tries it",
		cmp.Or(a.offeredSchemes, "a password"),
		rejectionTTL,
	)
}

// rejectionMarker depends on two bytes of the password's digest: enough to notice a change, and too few to find it by.
func (a *account) rejectionMarker() hostenv.Marker {
	digest := sha256.Sum256([]byte(cmp.Or(a.login.Password, a.storedPassword)))
	return a.client.getHostEnv().Marker("rejected", fmt.Sprintf("%s %s %x", a.hop, a.login.User, digest[:2]), rejectionTTL)
}

func (a *account) getPassword(ctx context.Context) (_ string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.login.Password == "" && a.storedPassword == "" {
		ctx, cancel := context.WithTimeout(ctx, credentialStoreTimeout)
		defer cancel()
		a.storedPassword, err = a.client.secrets.SendRequest(
			ctx,
			upstreamhelper.Request{Op: upstreamhelper.Password, Subject: a.login.User},
		)
		if err != nil {
			return "", newError(
				a.hop,
				"needs a password, which proxy.password does not name and the credential store does not give: %w",
				err,
			)
		}
	}
	if time.Since(a.rejectionTime) < rejectionTTL ||
		(!a.verified && !a.client.config.Retry && a.rejectionMarker().IsSet()) {
		return "", a.newRejectionError()
	}
	return cmp.Or(a.login.Password, a.storedPassword), nil
}

func (m method) formatHeader(token []byte) string {
	return string(m) + " " + base64.StdEncoding.EncodeToString(token)
}

// buildAuthorization returns the header of a method that needs no challenge, or NTLM's opening one.
func (a *account) buildAuthorization(ctx context.Context, m method) (header, password string, err error) {
	switch m {
	case anonymous:
		return "", "", nil
	case negotiate:
		token, err := a.client.secrets.SendRequest(
			ctx,
			upstreamhelper.Request{Op: upstreamhelper.Negotiate, Subject: a.hop.At.Host()},
		)
		if err != nil {
			return "", "", ticketError{err}
		}
		return "Negotiate " + token, "", nil
	case basic, ntlm:
	}
	password, err = a.getPassword(ctx)
	if err != nil || m == basic {
		return basic.formatHeader([]byte(a.login.User + ":" + password)), password, err
	}
	negotiateMessage, err := ntlmssp.NewNegotiateMessage("", "")
	return ntlm.formatHeader(negotiateMessage), password, err
}

// dialAuthenticated returns a connection, and the Proxy-Authorization for the next request on it. NTLM gets
// its challenge by sending r.
func (a *account) dialAuthenticated(ctx context.Context, m method, r request) (*relay.Conn, string, error) {
	header, password, err := a.buildAuthorization(ctx, m)
	if err != nil {
		return nil, "", err
	}
	conn, err := a.client.dialProxy(ctx, a.hop)
	if err != nil || m != ntlm {
		return conn, header, err
	}
	resp, err := sendRequest(ctx, conn, r, header)
	var challenge, authenticateMessage []byte
	if err == nil {
		for _, value := range resp.Header.Values("Proxy-Authenticate") {
			if text, ok := strings.CutPrefix(value, "NTLM "); ok {
				challenge, _ = base64.StdEncoding.DecodeString(text) // what is left does not parse
			}
		}
		// Squid's own helper points the target's name outside the message. Only the flags and the nonce are needed.
		if len(challenge) >= 48 && int64(binary.LittleEndian.Uint32(challenge[16:])) > int64(len(challenge)) {
			clear(challenge[12:20])
			clear(challenge[32:])
		}
		authenticateMessage, err = ntlmssp.NewAuthenticateMessage(challenge, a.login.User, password, nil)
	}
	if err != nil {
		conn.Discard()
		return nil, "", newError(a.hop, "gave no usable NTLM challenge: %w", err)
	}
	return conn, ntlm.formatHeader(authenticateMessage), nil
}
