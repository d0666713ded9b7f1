package git

import (
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/netrule"
)

// The kinds of state markers for a remote. They are the names of directories in the state directory.
const (
	addedMarkerKind    = "added"
	approvedMarkerKind = "approved"
)

// remoteKeys are the keys whose value is the URL of a remote.
var remoteKeys = []string{"remote.*.url", "remote.*.pushurl", "submodule.*.url"}

func isRemoteURL(entry gitconfig.Entry) bool { return slices.Contains(remoteKeys, entry.Pattern()) }

func newRemoteMarker(host *hostenv.Host, kind, commonDir, remoteURL string) hostenv.Marker {
	return host.Marker(kind, commonDir+"\x00"+remoteURL, 0)
}

// resolveURLs returns the URLs to which remoteURL leads for a fetch and for a push,
// after the rewrites of url.<base>.insteadOf and url.<base>.pushInsteadOf.
func resolveURLs(config gitconfig.Config, remoteURL string) []string {
	fetchURL, _ := rewriteURL(config, "insteadof", remoteURL)
	if pushURL, isRewritten := rewriteURL(config, "pushinsteadof", remoteURL); isRewritten {
		return []string{fetchURL, pushURL}
	}
	return []string{fetchURL}
}

// ListServers returns the HTTP and HTTPS servers of the repository's remotes and of the URLs in Git's arguments.
func (s *State) ListServers() []netrule.Destination {
	config := s.mergeConfigs()
	remoteURLs := s.listArgumentURLs()
	for _, entry := range config {
		if isRemoteURL(entry) {
			remoteURLs = append(remoteURLs, entry.Value)
		}
	}
	var servers []netrule.Destination
	for _, remoteURL := range remoteURLs {
		for _, text := range resolveURLs(config, remoteURL) {
			if parsed, err := url.Parse(text); err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") {
				if server, err := netrule.ParseDestination(netrule.TCP, netrule.URLHostPort(parsed)); err == nil {
					servers = append(servers, server)
				}
			}
		}
	}
	return servers
}

// resolveScopes returns the HTTPS repositories among [resolveURLs].
func resolveScopes(config gitconfig.Config, remoteURL string, purpose credential.Purpose) []credential.Scope {
	var scopes []credential.Scope
	for _, rewrittenURL := range resolveURLs(config, remoteURL) {
		scope, isHTTPS := credential.ParseScope(rewrittenURL)
		scope.Path = strings.TrimSuffix(scope.Path, ".git")
		scope.Purpose = purpose
		if isHTTPS && scope.Path != "" {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// rewriteURL applies the url.<base>.<name> entry whose value is the longest prefix of remoteURL.
func rewriteURL(config gitconfig.Config, name, remoteURL string) (rewrittenURL string, isRewritten bool) {
	var longest gitconfig.Entry
	for _, entry := range config {
		isMatch := entry.Section == "url" && entry.Name == name && strings.HasPrefix(remoteURL, entry.Value)
		if isMatch && len(entry.Value) > len(longest.Value) {
			longest = entry
		}
	}
	return longest.Subsection + remoteURL[len(longest.Value):], longest.Value != ""
}

// isRepositoryConfigTainted reports whether a sandboxed command could have written the repository's configuration
// while it was not protected.
func (s *State) isRepositoryConfigTainted() bool {
	commonDir := s.repository.commonDir
	parent := filepath.Dir(commonDir)
	if s.ctx.Taint.IsTainted(filepath.Dir(parent)) {
		return true
	}
	paths := []string{parent, commonDir, filepath.Join(commonDir, gitrepo.ConfigFile)}
	return slices.ContainsFunc(paths, func(path string) bool { return s.ctx.Host.UnguardedMarker(path).IsSet() })
}

// listRemoteScopes returns the scopes of the repository's remotes.
// A remote that a sandboxed command may have added is unapproved until the user approves it.
func (s *State) listRemoteScopes(config gitconfig.Config) []credential.Scope {
	if s.repository == nil {
		return nil
	}
	isConfigTainted := sync.OnceValue(s.isRepositoryConfigTainted)
	hasMarker := func(kind, remoteURL string) bool {
		return newRemoteMarker(s.ctx.Host, kind, s.repository.commonDir, remoteURL).IsSet()
	}
	var scopes []credential.Scope
	for _, entry := range s.repository.config {
		if !isRemoteURL(entry) {
			continue
		}
		for _, scope := range resolveScopes(config, entry.Value, credential.PurposeGitAccess) {
			needsApproval := isConfigTainted() || hasMarker(addedMarkerKind, entry.Value)
			if needsApproval && !hasMarker(approvedMarkerKind, scope.URL()) {
				scope.Purpose = credential.PurposeUnapproved
			}
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// listArgumentURLs returns the arguments of the command's calls of Git that may be URLs.
func (s *State) listArgumentURLs() []string {
	var urls []string
	for _, call := range s.ctx.Calls {
		for _, argument := range call[1:] {
			if shellparse.ProgramName(call) == "git" && strings.Contains(argument, ":") {
				urls = append(urls, argument)
			}
		}
	}
	return urls
}

// listArgumentScopes returns a fetch-only scope for each URL in the arguments of the command's calls of Git.
func (s *State) listArgumentScopes() []credential.Scope {
	var scopes []credential.Scope
	for _, argument := range s.listArgumentURLs() {
		scopes = append(scopes, resolveScopes(s.userConfig, argument, credential.PurposeGitFetch)...)
	}
	return scopes
}

// MarkAddedRemotes records that a sandboxed command added the remotes that are in after and not in before,
// so that they get no credential without approval.
func MarkAddedRemotes(host *hostenv.Host, commonDir string, before, after gitconfig.Config) error {
	var err error
	for _, entry := range after {
		isSameRemote := func(other gitconfig.Entry) bool { return isRemoteURL(other) && other.Value == entry.Value }
		if isRemoteURL(entry) && !slices.ContainsFunc(before, isSameRemote) {
			err = errors.Join(err, newRemoteMarker(host, addedMarkerKind, commonDir, entry.Value).Set())
		}
	}
	return err
}

// ApproveRemote allows the user's Git credential for remote, a name or a URL, in this repository.
// It returns the approved URLs.
func (s *State) ApproveRemote(remote string) ([]string, error) {
	if s.repository == nil {
		return nil, errors.New("this is not a Git repository")
	}
	config := s.mergeConfigs()
	requestedScopes := resolveScopes(nil, remote, credential.PurposeGitAccess)
	var approvedURLs []string
	var err error
	for _, entry := range s.repository.config {
		if !isRemoteURL(entry) {
			continue
		}
		for _, scope := range resolveScopes(config, entry.Value, credential.PurposeGitAccess) {
			if entry.Subsection == remote || slices.Contains(requestedScopes, scope) {
				approvedURLs = append(approvedURLs, scope.URL())
				marker := newRemoteMarker(s.ctx.Host, approvedMarkerKind, s.repository.commonDir, scope.URL())
				err = errors.Join(err, marker.Set())
			}
		}
	}
	if approvedURLs == nil {
		return nil, errors.New("the repository has no HTTPS remote " + redact.StripUserinfo(remote))
	}
	return approvedURLs, err
}
