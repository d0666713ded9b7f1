package git

import (
	"context"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/credential"
)

// authTypeCapability announces the attributes authtype and credential of git-credential(1).
// Git before 2.46 discards all three.
const authTypeCapability = "capability[]=authtype"

// formatPlaceholderHelper returns the credential helper for Git in the sandbox, which answers with token.
// If Git accepts it, the answer includes an encoded Basic login: Git sends that whichever scheme the server asks for,
// and sends a password only for a scheme that libcurl implements.
func formatPlaceholderHelper(token string) string {
	login := base64.StdEncoding.EncodeToString([]byte("sluice:" + token))
	return `!f() { while read -r line; do if test "$line" = '` + authTypeCapability + `'; then ` +
		`echo "$line"; echo authtype=Basic; echo credential=` + login + `; fi; done; ` +
		`echo username=sluice; echo password=` + token + `; }; f`
}

// fetchFromHelper runs `git credential fill` outside the sandbox.
func (s *State) fetchFromHelper(ctx context.Context, scope credential.Scope) (credential.Secret, error) {
	// The capability comes last, because the url attribute resets all earlier ones.
	input := "url=" + s.formatHelperURL(scope) + "\n" + authTypeCapability + "\n\n"
	output, err := s.ctx.Taint.RunHelper(ctx, input, "git", "-c", "core.askPass=", "credential", "fill")
	return parseHelperOutput(output), err
}

// parseHelperOutput returns the secret in the output of `git credential fill`.
func parseHelperOutput(output string) credential.Secret {
	attributes := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		attributes[name] = value
	}
	secret := credential.Secret{User: attributes["username"], Value: attributes["password"]}
	if attributes["authtype"] != "" && attributes["credential"] != "" {
		secret = credential.Secret{Scheme: attributes["authtype"], Value: attributes["credential"]}
	}
	if seconds, err := strconv.ParseInt(attributes["password_expiry_utc"], 10, 64); err == nil && seconds > 0 {
		secret.Expiry = time.Unix(seconds, 0)
	}
	return secret
}
