package git

import (
	"cmp"
	"net/url"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// RemoteScopes returns the repositories to which Git's credentials apply, whether or not auth.git is enabled.
func (s *State) RemoteScopes() []credential.Scope { return s.remoteScopes }

// AddCredentials finds the repositories to which Git may authenticate. If setting, the value of auth.git, is enabled,
// it adds a credential for them that the user's credential helper supplies.
func (s *State) AddCredentials(setting settings.Entry) {
	s.credentialSource = settings.Source{Origin: setting.Source.Origin, Name: string(settings.AuthGit)}
	s.remoteScopes = s.listInterceptableScopes()
	if !setting.On {
		return
	}
	for _, scope := range s.remoteScopes {
		caFile, _ := s.lookupHTTPSetting(s.userConfig, scope, "sslcainfo")
		if caFile != "" && !s.isUserConfigTainted {
			scope.CAFile = s.expandPath(caFile, pathutil.Separator)
		}
		s.enabledScopes = append(s.enabledScopes, scope)
	}
	if len(s.enabledScopes) == 0 || !s.hasCredentialHelper() {
		return
	}
	if s.isUserConfigTainted {
		s.ctx.AddNote("Git's credential helper is not asked, " +
			"because a sandboxed command could have written your Git configuration")
		return
	}
	token := credential.NewPlaceholder("git")
	s.ctx.Credentials.Add(&credential.Credential{
		Name:        "the Git credential",
		Source:      s.credentialSource,
		Scopes:      s.enabledScopes,
		GitOnly:     true,
		Placeholder: token,
		Fetch:       s.fetchFromHelper,
	})
	helper := formatPlaceholderHelper(token)
	for _, scope := range s.enabledScopes {
		// The empty value resets the list, which removes the helpers that the repository configures.
		s.SetConfig("credential."+scope.Origin()+".helper", "", helper)
	}
}

// SetProxyForCredentials makes Git connect through proxyURL to the hosts of the credentials that only Git may use.
func (s *State) SetProxyForCredentials(credentials []*credential.Credential, proxyURL string) {
	for _, bound := range credentials {
		if !bound.GitOnly {
			continue
		}
		for _, scope := range bound.Scopes {
			s.SetConfig("http."+scope.Origin()+".proxy", proxyURL)
			// With any other method Git sends the user name in proxyURL only after a 407 response.
			s.SetConfig("http."+scope.Origin()+".proxyAuthMethod", "basic")
		}
	}
}

// listInterceptableScopes returns the scopes of the remotes and arguments, without those whose TLS settings
// would make an intercepted connection fail even if the repository needs no credential.
func (s *State) listInterceptableScopes() []credential.Scope {
	config := s.mergeConfigs()
	var scopes []credential.Scope
	for _, scope := range slices.Concat(s.listRemoteScopes(config), s.listArgumentScopes()) {
		if s.hasCustomTLS(config, scope) {
			s.ctx.AddNote("%s gets no Git credential, because its TLS settings rule out interception", scope.URL())
			continue
		}
		scopes = append(scopes, scope)
	}
	return scopes
}

func (s *State) hasCustomTLS(config gitconfig.Config, scope credential.Scope) bool {
	clientCertificate, _ := s.lookupHTTPSetting(config, scope, "sslcert")
	pinnedKey, _ := s.lookupHTTPSetting(config, scope, "pinnedpubkey")
	verify, isVerifySet := s.lookupHTTPSetting(config, scope, "sslverify")
	return clientCertificate != "" || pinnedKey != "" || (isVerifySet && gitconfig.IsFalse(verify))
}

func (s *State) hasCredentialHelper() bool {
	if runtime.GOOS == hostenv.Darwin {
		return true // Apple's Git configures osxkeychain in a file of its own
	}
	systemPath := cmp.Or(s.ctx.Host.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	systemConfig, _ := gitconfig.Parse(s.ctx.Taint.ReadConfig(systemPath)) // an invalid file configures no helper
	return slices.ContainsFunc(slices.Concat(s.userConfig, systemConfig), func(entry gitconfig.Entry) bool {
		return isCredentialHelper(entry) && entry.Value != ""
	})
}

func isCredentialHelper(entry gitconfig.Entry) bool {
	return entry.Section == "credential" && entry.Name == "helper"
}

// isUnderURL reports whether scope is at or under prefixURL, a URL in Git's configuration. "" matches every scope.
func isUnderURL(scope credential.Scope, prefixURL string) bool {
	if prefixURL == "" {
		return true
	}
	prefix, isHTTPS := credential.ParseScope(prefixURL)
	pathPrefix := strings.TrimSuffix(prefix.Path, ".git") + "/"
	return isHTTPS && prefix.Covers(scope.Host) && strings.HasPrefix(scope.Path+"/", pathPrefix)
}

// lookupHTTPSetting returns the value of the http.<url>.<name> entry with the longest URL that matches scope.
func (s *State) lookupHTTPSetting(
	config gitconfig.Config, scope credential.Scope, name string,
) (value string, isSet bool) {
	var longest gitconfig.Entry
	for _, entry := range config {
		isMatch := entry.Section == "http" && entry.Name == name && isUnderURL(scope, entry.Subsection)
		if isMatch && len(entry.Subsection) >= len(longest.Subsection) && !s.isMissingOptionalPath(entry.Value) {
			longest = entry
		}
	}
	return longest.Value, longest.Name != ""
}

// formatHelperURL returns the URL of scope with the path and user name of the matching remote,
// because a helper may store the credential under the URL as the user wrote it.
func (s *State) formatHelperURL(scope credential.Scope) string {
	target := url.URL{Scheme: "https", Host: strings.TrimSuffix(scope.Host.String(), ":443"), Path: scope.Path + ".git"}
	for _, entry := range s.mergeConfigs() {
		if !isRemoteURL(entry) || entry.Value == "" || !isUnderURL(scope, entry.Value) {
			continue
		}
		configured, err := url.Parse(entry.Value)
		if err != nil {
			continue
		}
		target.Path = configured.Path
		if configured.User != nil {
			target.User = url.User(configured.User.Username())
		}
		break
	}
	return target.String()
}
