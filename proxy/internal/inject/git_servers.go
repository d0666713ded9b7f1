package inject

import (
	"slices"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/netrule"
)

// AddGitServers records the HTTP and HTTPS servers of a command's Git remotes.
func (v *Store) AddGitServers(servers []netrule.Destination) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, server := range servers {
		if scope := (credential.Scope{Host: server}); !slices.Contains(v.gitServers, scope) {
			v.gitServers = append(v.gitServers, scope)
		}
	}
}

// isPushTarget reports whether a Git remote or any credential has a scope that satisfies match.
func (v *Store) isPushTarget(match func(credential.Scope) bool) bool {
	_, hasCredential := v.findScope(true, match)
	v.mu.RLock()
	defer v.mu.RUnlock()
	return hasCredential || slices.ContainsFunc(v.gitServers, match)
}

// RequiresFiltering reports whether rules must see every request to d, so that no tunnel may lead there.
func (v *Store) RequiresFiltering(rules *netrule.RuleSet, d netrule.Destination) bool {
	coversDestination := func(scope credential.Scope) bool { return scope.Covers(d) }
	return rules.FiltersRequests(d) || (rules.ProtectsBranches() && v.isPushTarget(coversDestination))
}
