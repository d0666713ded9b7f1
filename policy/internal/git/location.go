package git

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// networkSchemes are the URL schemes for which Git starts no remote helper from PATH.
var networkSchemes = []string{"https", "http", "ssh", "git"}

// IsSafeLocation reports whether the value of entry, a URL or a remote's name in config, refers neither to a program
// nor to a repository whose hooks a sandboxed command can write. A relative path starts at workTree.
func (s *State) IsSafeLocation(entry gitconfig.Entry, config gitconfig.Config, workTree string) bool {
	location := entry.Value
	isRemoteName := !strings.HasSuffix(entry.Name, "url")
	if isRemoteName && (location == "." || config.Get("remote."+location+".url") != "") {
		return true
	}
	// "::" selects a remote helper, except in a bracketed IPv6 address.
	isRemoteHelper := strings.Contains(location, "::") && !strings.Contains(location, "[")
	if isRemoteHelper || strings.HasPrefix(location, "-") || textutil.Printable(location) != location {
		return false
	}
	scheme, path, isURL := strings.Cut(location, "://")
	host, _, hasColon := strings.Cut(location, ":")
	switch {
	case isURL && scheme == "file":
		return strings.HasPrefix(path, "/") && !strings.Contains(path, "%") && s.isSafeLocalPath(path, workTree)
	case isURL:
		return slices.Contains(networkSchemes, scheme)
	case hasColon && !strings.Contains(host, "/"): // user@host:path
		return !strings.HasPrefix(location[len(host):], "::")
	}
	return s.isSafeLocalPath(location, workTree)
}

// isSafeLocalPath reports whether the repository at path is safe to push to, which runs its hooks.
// A writable repository is safe only if a rule of the user's made it writable.
func (s *State) isSafeLocalPath(path, workTree string) bool {
	isOtherUsersHome := strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "~/")
	if isOtherUsersHome || strings.Contains(strings.TrimLeft(path, "./"), "..") {
		return false
	}
	resolved := s.ctx.Resolve(s.ctx.Host.Abs(path, workTree))
	hasUntrustedSymlink := slices.ContainsFunc(resolved.Links, func(link pathutil.Link) bool {
		return s.ctx.Taint.IsTainted(link.Path) || pathutil.Within(link.Path, "/proc")
	})
	isInProject := pathutil.Within(resolved.Path, s.ctx.ProjectRoot)
	if hasUntrustedSymlink || isInProject || pathutil.Within(resolved.Path, "/proc") {
		return false
	}
	level, grant, _ := s.ctx.Paths.Lookup(resolved.Path)
	return level < pathrule.ReadWrite || grant.Backing != pathrule.BackingHost || grant.Source.IsUserDefined()
}
