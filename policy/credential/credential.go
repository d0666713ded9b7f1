// Package credential describes secrets that stay outside the sandbox. A command receives a placeholder token,
// and the proxy substitutes the secret in HTTPS requests within the credential's scopes.
//
// The package only decides; package proxy substitutes. It is not a supported API.
package credential

import (
	"context"
	"crypto/rand"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	// PlaceholderPrefix is the prefix of every placeholder token.
	PlaceholderPrefix = redact.PlaceholderPrefix
	// PlaceholderLength is the length of a placeholder token, including the prefix.
	PlaceholderLength = len(PlaceholderPrefix) + placeholderDigitCount

	placeholderDigitCount = 32
)

// Secret is the real value of a credential.
type Secret struct {
	// If User is set, it replaces both parts of a Basic login together with Value.
	User, Value string
	// If Scheme is set, the header "Scheme Value" replaces a Basic login.
	Scheme string
	// Expiry is zero if it is unknown.
	Expiry time.Time
}

// Credential associates a placeholder token with a secret and the scopes in which the secret may be sent.
type Credential struct {
	Name   string          `json:"name"`
	Source settings.Source `json:"source"`
	Scopes []Scope         `json:"uses"`
	// GitOnly limits TLS interception to Git's connections.
	GitOnly bool `json:"-"`
	// PerCommand limits the credential to one command instead of the remainder of its session.
	PerCommand  bool   `json:"-"`
	Placeholder string `json:"-"`
	// Fetch returns the secret. It may run a credential helper.
	Fetch func(context.Context, Scope) (Secret, error) `json:"-"`
}

// Decide evaluates substituting the secret in an HTTPS request, and returns the scope that allows it.
func (c *Credential) Decide(destination netrule.Destination, method string, target *url.URL) (Scope, settings.Verdict) {
	reason := "it belongs to other hosts"
	hasPathMatch := false
	for _, scope := range c.Scopes {
		if !scope.Covers(destination) {
			continue
		}
		_, matchesPath := scope.cutPathPrefix(target)
		switch {
		case method == "TRACE":
			reason = "TRACE would send it back"
		case scope.allowsRequest(method, target):
			return scope, settings.Verdict{Allowed: true, Reason: "it belongs to " + scope.String(), Source: c.Source}
		case matchesPath && scope.Purpose == PurposeUnapproved:
			reason = "a sandboxed command may have added this remote; to approve it, run: sluice trust --remote " +
				textutil.QuoteWords(scope.URL())
		case hasPathMatch: // the earlier reason is at least as specific
		case matchesPath:
			reason = "it is only for " + scope.String()
		default:
			reason = "it belongs to other paths of this host"
		}
		hasPathMatch = hasPathMatch || matchesPath
	}
	return Scope{}, settings.Verdict{Reason: reason, Source: c.Source}
}

// getPlaceholderKey returns a random per-process key.
var getPlaceholderKey = sync.OnceValue(rand.Text)

// NewPlaceholder returns an unpredictable token that is constant for identity within this process,
// so that all commands of a session receive the same one.
func NewPlaceholder(identity ...string) string {
	digest := textutil.Digest([]byte(getPlaceholderKey() + strings.Join(identity, "\x00")))
	return PlaceholderPrefix + digest[:placeholderDigitCount]
}

// NewStablePlaceholder returns the same token in every run, for an agent that asks the user to approve each new key.
// It is a hash of secret, which must be too long to guess.
func NewStablePlaceholder(name, secret string) string {
	return PlaceholderPrefix + textutil.Digest([]byte(name + "\x00" + secret))[:placeholderDigitCount]
}
