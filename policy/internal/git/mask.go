package git

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// getExtraHeaderPattern matches a line that sets http.extraHeader. The groups are the text around the header's value.
var getExtraHeaderPattern = textutil.LazyRegexp(`(?im)(extraheader\s*=\s*"?[\w-]+:)[^\r\n]*?("?\r?)$`)

// bindToken returns the placeholder token for a secret that Git's configuration sends to repositories under prefixURL.
func (s *State) bindToken(secret, prefixURL string) string {
	scopes := slices.DeleteFunc(slices.Clone(s.enabledScopes), func(scope credential.Scope) bool {
		return !isUnderURL(scope, prefixURL)
	})
	bound := s.ctx.Credentials.Bind("the token in Git's settings", s.credentialSource, secret, scopes...)
	bound.GitOnly = true
	return bound.Placeholder
}

// maskHeader returns the value of an http.extraHeader entry with a placeholder token as the header's value.
func (s *State) maskHeader(entry gitconfig.Entry) string {
	name, value, isHeader := strings.Cut(entry.Value, ":")
	if !isHeader {
		return ""
	}
	return name + ": " + s.bindToken(strings.TrimSpace(value), entry.Subsection)
}

// MaskUserConfig returns the entries of a user or system file as they appear in the sandbox, and binds their tokens.
func (s *State) MaskUserConfig(config gitconfig.Config) gitconfig.Config {
	var masked gitconfig.Config
	for _, entry := range config {
		switch {
		case entry.Name == "extraheader":
			entry.Value = s.maskHeader(entry)
		case isCredentialHelper(entry):
			continue // it cannot reach its store from the sandbox, and its command line may contain the password
		case entry.Name == "smtppass", entry.Section != "alias" && redact.IsSecretName(entry.Name):
			continue
		case entry.Section == "http" && entry.Name == "proxy":
			continue // only sluice's proxy is reachable
		default:
			entry.Value = redact.BindUserinfo(entry.Value, s.bindToken)
		}
		entry.Subsection = redact.BindUserinfo(entry.Subsection, s.bindToken)
		masked = append(masked, entry)
	}
	return masked
}

// maskRepositoryConfig replaces a repository's configuration file with a copy that has placeholder tokens.
// Line numbers are preserved, so that a change that Git saves to the copy can be applied to the original.
func (s *State) maskRepositoryConfig(path string, config gitconfig.Config) {
	content, _ := s.readConfigText(path) // cached when the caller parsed it
	text := string(content)
	if !mayContainToken(text) {
		return
	}
	path = s.ctx.Resolve(path).Path
	level, grant, _ := s.ctx.Paths.Lookup(path)
	if level == pathrule.Denied || grant.Backing != pathrule.BackingHost {
		return
	}
	if grant.Path == path && grant.Source.IsUserDefined() {
		return // the user has granted the file itself
	}
	var masked strings.Builder
	for line := range strings.Lines(text) {
		maskedLine := s.maskLine(line, config)
		masked.WriteString(maskedLine)
		if maskedLine != line {
			s.maskedLines[strings.TrimSpace(line)] = strings.TrimSpace(maskedLine)
		}
	}
	if masked.String() == text {
		return
	}
	if !s.ctx.Host.HasMounts() {
		const reason = "it holds a token; keep that in a credential helper instead"
		s.ctx.Protect(path, pathrule.Rule{Level: pathrule.Denied, Source: settings.Source{Name: reason}})
		return
	}
	s.ctx.Paths.SetGrant(&pathrule.Rule{
		Path:    path,
		Level:   pathrule.ReadOnly,
		Source:  settings.Source{Origin: settings.FromGit},
		Backing: pathrule.BackingCopy,
		Content: masked.String(),
		Store:   filepath.Join(s.ctx.StateDir, "copy-"+rand.Text()),
	})
}

// maskLine replaces the tokens in one line of the file whose entries are config.
func (s *State) maskLine(line string, config gitconfig.Config) string {
	masked := redact.BindUserinfo(line, s.bindToken)
	if !getExtraHeaderPattern().MatchString(line) {
		return masked
	}
	// A header in a comment matches no entry, and its token is bound to no host.
	token := credential.NewPlaceholder(line)
	for _, entry := range config {
		if entry.Name == "extraheader" && entry.Value != "" && strings.Contains(line, entry.Value) {
			_, token, _ = strings.Cut(s.maskHeader(entry), ": ")
		}
	}
	return replaceHeaderValue(line, token)
}

func replaceHeaderValue(line, token string) string {
	return getExtraHeaderPattern().ReplaceAllString(line, "$1 "+token+"$2")
}

func mayContainToken(text string) bool {
	return redact.HasUserinfo(text) || strings.Contains(strings.ToLower(text), "extraheader")
}

// MaskConfigText returns the text of a repository's configuration file as it appears in the sandbox. A token that was
// added after launch gets a placeholder token that is bound to no host. It is safe for concurrent use.
func (s *State) MaskConfigText(text []byte) []byte {
	if !mayContainToken(string(text)) {
		return text
	}
	var masked strings.Builder
	for line := range strings.Lines(string(text)) {
		trimmed := strings.TrimSpace(line)
		if maskedLine, found := s.maskedLines[trimmed]; found {
			masked.WriteString(strings.Replace(line, trimmed, maskedLine, 1))
			continue
		}
		line = replaceHeaderValue(line, credential.NewPlaceholder(line))
		masked.WriteString(redact.BindUserinfo(line, func(secret, _ string) string {
			return credential.NewPlaceholder(secret)
		}))
	}
	return []byte(masked.String())
}
