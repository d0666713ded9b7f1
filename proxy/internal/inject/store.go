// Package inject replaces credential placeholders in requests, redacts secrets from responses,
// and issues the certificates for TLS interception.
package inject

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
)

// Store holds a sandbox's credentials, and the secrets that have been fetched.
type Store struct {
	certificateAuthority

	mu            sync.RWMutex
	registrations []*registration
	gitServers    []credential.Scope
	secrets       map[secretKey]*cachedSecret
	// redactions pairs each secret that has been sent with the text that the sandbox knows.
	redactions []redaction
}

// registration is a credential with the number of commands that hold it.
type registration struct {
	*credential.Credential
	referenceCount int
}

type secretKey struct {
	placeholder string
	scope       credential.Scope
}

type cachedSecret struct {
	mu      sync.Mutex
	secret  credential.Secret
	err     error
	expires time.Time
}

// A helper's token may expire, and its keychain may be unlocked.
const (
	secretTTL  = 5 * time.Minute
	failureTTL = 30 * time.Second
	// expiryMargin allows for a request's latency and for clock skew.
	expiryMargin = 10 * time.Second
)

// isStale reports whether the secret must be fetched again. Git outside the sandbox asks its helper for each
// operation, so a secret without a known expiry lasts for one. Git before 2.40 never reports an expiry.
func (c *cachedSecret) isStale(now time.Time, isNewGitOperation bool) bool {
	switch {
	case now.After(c.expires):
		return true
	case c.err != nil:
		return false
	case c.secret.Expiry.IsZero():
		return isNewGitOperation
	}
	return now.Add(expiryMargin).After(c.secret.Expiry)
}

// startsGitOperation reports whether req is the first request of a fetch, a push or a Git LFS transfer.
func startsGitOperation(req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, "/info/refs") || strings.HasSuffix(req.URL.Path, "/info/lfs/objects/batch")
}

// Grant is what a command needs in order to use its credentials.
type Grant struct {
	// CACertificate is the certificate to trust, or nil if no connection is intercepted.
	CACertificate []byte
	// GitOnly is set if only Git's connections are.
	GitOnly bool
	// Release withdraws the credentials that are for this command alone.
	Release func()
}

// RegisterCredentials adds a command's credentials. The certificate also covers the hosts that rules filter.
func (v *Store) RegisterCredentials(credentials []*credential.Credential, rules *netrule.RuleSet) (g Grant, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var perCommand []*registration
	for _, c := range credentials {
		i := slices.IndexFunc(
			v.registrations,
			func(h *registration) bool { return h.Placeholder == c.Placeholder && slices.Equal(h.Scopes, c.Scopes) },
		)
		if i < 0 {
			i = len(v.registrations)
			v.registrations = append(v.registrations, &registration{Credential: c})
		}
		v.registrations[i].referenceCount++
		if c.PerCommand {
			perCommand = append(perCommand, v.registrations[i])
		}
	}
	g.Release = sync.OnceFunc(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, h := range perCommand {
			h.referenceCount--
		}
		v.registrations = slices.DeleteFunc(v.registrations, func(h *registration) bool { return h.referenceCount == 0 })
	})
	var constraints nameConstraints
	constraints.names, constraints.prefixes, constraints.isUnbounded = rules.ListFilteredHosts()
	g.GitOnly = !rules.HasRequestRules() && !rules.ProtectsBranches()
	for _, h := range v.registrations {
		constraints.addScopes(h.Scopes)
		g.GitOnly = g.GitOnly && h.GitOnly
	}
	if rules.ProtectsBranches() {
		constraints.addScopes(v.gitServers)
	}
	if !constraints.isEmpty() {
		g.CACertificate, err = v.issueCACertificate(constraints)
	}
	return g, err
}

// FindScope returns a use at the destination, if its connections are to be intercepted.
func (v *Store) FindScope(d netrule.Destination, isGit bool) (credential.Scope, bool) {
	return v.findScope(isGit, func(u credential.Scope) bool { return u.Covers(d) })
}

func (v *Store) findScope(isGit bool, match func(credential.Scope) bool) (credential.Scope, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, h := range v.registrations {
		if i := slices.IndexFunc(h.Scopes, match); i >= 0 && (isGit || !h.GitOnly) {
			return h.Scopes[i], true
		}
	}
	return credential.Scope{}, false
}

// findByPlaceholder returns the credentials that a placeholder stands for.
func (v *Store) findByPlaceholder(placeholder string) (list []*credential.Credential) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, h := range v.registrations {
		if h.Placeholder == placeholder {
			list = append(list, h.Credential)
		}
	}
	return list
}

// IsEmpty reports whether no credential is registered.
func (v *Store) IsEmpty() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return len(v.registrations) == 0
}

func (v *Store) fetchSecret(
	ctx context.Context,
	c *credential.Credential,
	scope credential.Scope,
	req *http.Request,
) (credential.Secret, error) {
	key := secretKey{c.Placeholder, scope}
	v.mu.Lock()
	if v.secrets == nil {
		v.secrets = map[secretKey]*cachedSecret{}
	}
	if v.secrets[key] == nil {
		v.secrets[key] = &cachedSecret{}
	}
	cached := v.secrets[key]
	v.mu.Unlock()

	cached.mu.Lock()
	defer cached.mu.Unlock()
	if cached.isStale(time.Now(), c.GitOnly && startsGitOperation(req)) {
		cached.secret, cached.err = c.Fetch(ctx, scope)
		if cached.err == nil {
			cached.expires = time.Now().Add(secretTTL)
		} else {
			cached.err = fmt.Errorf("%s: %w", c.Name, cached.err)
			cached.expires = time.Now().Add(failureTTL)
		}
	}
	return cached.secret, cached.err
}

func findPlaceholders(text string) (list []string) {
	for {
		i := strings.Index(text, credential.PlaceholderPrefix)
		if i < 0 || len(text)-i < credential.PlaceholderLength {
			return list
		}
		list = append(list, text[i:i+credential.PlaceholderLength])
		text = text[i+credential.PlaceholderLength:]
	}
}

// decodeBasicAuth returns the login in a Basic header that has a placeholder under its base64.
func decodeBasicAuth(value string) (login string, ok bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "basic") {
		return value, false
	}
	decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)) // what does not decode has no placeholder
	if !strings.Contains(string(decoded), credential.PlaceholderPrefix) {
		return value, false
	}
	return string(decoded), true
}

// InjectCredentials puts secrets into the headers of an intercepted request where they belong, and reports
// every other placeholder.
func (v *Store) InjectCredentials(
	ctx context.Context,
	report func(egress.Event),
	r *egress.Route,
	req *http.Request,
	intercepted bool,
) error {
	if v.IsEmpty() {
		return nil
	}
	for _, values := range req.Header {
		for i, value := range values {
			text, isBasicAuth := decodeBasicAuth(value)
			original := text
			preEncoded := ""
			for _, placeholder := range findPlaceholders(original) {
				c, scope, ok := v.authorizePlaceholder(report, r, req, placeholder, intercepted)
				if !ok {
					continue
				}
				secret, err := v.fetchSecret(ctx, c, scope, req)
				if err != nil {
					return err
				}
				r.Credential = c.Name
				v.addRedaction(secret.Value, placeholder)
				text = strings.Replace(text, placeholder, secret.Value, 1)
				if secret.User != "" && isBasicAuth {
					text = secret.User + ":" + secret.Value
				}
				if secret.Scheme != "" && isBasicAuth {
					preEncoded = secret.Scheme + " " + secret.Value
				}
			}
			if preEncoded != "" {
				values[i] = preEncoded
			} else if isBasicAuth && text != original {
				encoded := base64.StdEncoding.EncodeToString([]byte(text))
				v.addRedaction(encoded, base64.StdEncoding.EncodeToString([]byte(original)))
				values[i] = "Basic " + encoded
			} else if !isBasicAuth {
				values[i] = text
			}
		}
	}
	return nil
}

func (v *Store) authorizePlaceholder(
	report func(egress.Event),
	r *egress.Route,
	req *http.Request,
	placeholder string,
	intercepted bool,
) (c *credential.Credential, scope credential.Scope, ok bool) {
	e := r.Event
	for _, c = range v.findByPlaceholder(placeholder) {
		scope, e.Verdict = c.Decide(r.Destination, req.Method, req.URL)
		if !intercepted {
			e.Verdict = settings.Verdict{Reason: "the request was not HTTPS", Source: c.Source}
		}
		if e.Allowed {
			return c, scope, true
		}
	}
	if c != nil {
		e.Credential = c.Name
		report(e)
	}
	return nil, scope, false
}

// CoversName reports whether a credential or a protected branch makes the proxy intercept the host name on any port.
func (v *Store) CoversName(name string, rules *netrule.RuleSet) bool {
	coversName := func(scope credential.Scope) bool {
		return scope.Covers(netrule.Destination{Name: name, Port: scope.Host.Port})
	}
	_, hasCredential := v.findScope(false, coversName)
	return hasCredential || (rules.ProtectsBranches() && v.isPushTarget(coversName))
}
