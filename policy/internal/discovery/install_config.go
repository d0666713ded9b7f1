package discovery

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// installRedactor redacts the configuration files that the grants of system and install directories expose.
type installRedactor struct {
	tools *Tools
	// visited holds resolved paths. Several layouts, roots and symlinks can lead to one file.
	visited map[string]bool
	// roots caches resolveGrantedRoot by argument, and listings caches directory entries by path.
	roots    map[pathRef]string
	listings map[string][]os.DirEntry
}

// RedactGrantedConfigs removes the secrets from the configuration files in system and install directories.
// It must follow the automatic grants. maskGitConfig binds the tokens in Git's system-wide file.
func (t *Tools) RedactGrantedConfigs(maskGitConfig func(gitconfig.Config) gitconfig.Config) {
	r := installRedactor{
		tools:    t,
		visited:  map[string]bool{},
		roots:    map[pathRef]string{},
		listings: map[string][]os.DirEntry{},
	}
	for _, layout := range installLayouts {
		for _, root := range r.resolveGrantedRoots(layout.roots) {
			for _, pattern := range layout.directories {
				for _, directory := range r.expandPattern(root, pattern) {
					r.redactDirectory(directory, layout.configs)
				}
			}
		}
	}
	for _, prefix := range t.listInstallPrefixes() {
		r.redactDirectory(prefix, prefixConfigs)
	}
	for _, config := range configVariables {
		r.redactFile(config.location.expand(t.ctx.Host, nil), config.format)
	}
	t.redactSystemGitConfig(maskGitConfig)
}

func (r *installRedactor) resolveGrantedRoots(refs []pathRef) []string {
	var roots []string
	for _, ref := range refs {
		root, isCached := r.roots[ref]
		if !isCached {
			root = r.tools.resolveGrantedRoot(ref)
			r.roots[ref] = root
		}
		if root != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// resolveGrantedRoot returns "" unless ref is a directory that is granted automatically.
func (t *Tools) resolveGrantedRoot(ref pathRef) string {
	path := ref.expand(t.ctx.Host, nil)
	if path == "" || !t.ctx.Exists(path) {
		return ""
	}
	root := t.ctx.Resolve(path).Path
	if !t.isGrantedAutomatically(root) {
		return ""
	}
	return root
}

// expandPattern is filepath.Glob with cached lookups, and with no special characters in directory.
func (r *installRedactor) expandPattern(directory, pattern string) []string {
	if pattern == "" || pattern == "." {
		return []string{directory}
	}
	component, rest, _ := strings.Cut(pattern, "/")
	if !strings.Contains(component, "*") {
		path := filepath.Join(directory, component)
		if !r.tools.ctx.Exists(path) {
			return nil
		}
		return r.expandPattern(path, rest)
	}
	var paths []string
	entries, isCached := r.listings[directory]
	if !isCached {
		entries, _ = os.ReadDir(directory) // the command cannot list it either
		r.listings[directory] = entries
	}
	for _, entry := range entries {
		isMatch, _ := filepath.Match(component, entry.Name()) // the patterns are constants
		if isMatch && !entry.Type().IsRegular() {
			paths = append(paths, r.expandPattern(filepath.Join(directory, entry.Name()), rest)...)
		}
	}
	return paths
}

// listInstallPrefixes returns the directories granted for tools, and those above the bin directories on PATH.
func (t *Tools) listInstallPrefixes() []string {
	prefixes := map[string]bool{}
	for path, grant := range t.ctx.Paths.Grants() {
		isReadOnlyHostDir := grant.Backing == pathrule.BackingHost && grant.IsDir() && grant.Level == pathrule.ReadOnly
		if grant.Source.Origin != settings.FromTool || !isReadOnlyHostDir {
			continue
		}
		switch filepath.Base(path) {
		case "conf":
			prefixes[filepath.Dir(path)] = true
		case "bin", "lib", "lib64", "include", "share", "boot": // parts of a prefix that is not granted as a whole
		default:
			prefixes[path] = true
		}
	}
	for _, directory := range filepath.SplitList(t.ctx.Host.Getenv("PATH")) {
		if !filepath.IsAbs(directory) || filepath.Base(directory) != "bin" || t.ctx.Host.IsOnWindowsDrive(directory) {
			continue
		}
		prefix := filepath.Dir(t.ctx.Resolve(directory).Path)
		if prefix != "/usr" && prefix != "/usr/local" && t.isGrantedAutomatically(prefix) {
			prefixes[prefix] = true
		}
	}
	return slices.Sorted(maps.Keys(prefixes))
}

func (r *installRedactor) redactDirectory(directory string, configs []relativeConfig) {
	for _, config := range configs {
		r.redactFile(filepath.Join(directory, config.path), config.format)
	}
}

func (r *installRedactor) redactFile(path string, format redact.Format) {
	t := r.tools
	if path == "" || !t.ctx.Exists(path) {
		return
	}
	target := t.ctx.Resolve(path).Path
	if r.visited[target] || !t.isGrantedAutomatically(target) {
		return
	}
	r.visited[target] = true
	cleanMarker := t.newCleanConfigMarker(target, format)
	if cleanMarker.IsSet() {
		return
	}
	document := t.parseConfig(target, format)
	if document == nil {
		return
	}
	t.recordIfClean(cleanMarker, target, format)
	_, grant, _ := t.ctx.Paths.Lookup(target)
	t.grantRedactedConfig(target, document, trustedConfigs{document}, grant.Source, func(redacted redact.Result) bool {
		isReplaced := t.replaceGrantedConfig(target, redacted, grant.Source)
		// The token of a version manager's own clone is for its updates, which do not run in the sandbox.
		return isReplaced && format != redact.GitConfig && t.ctx.Taint.IsTrustedPath(path)
	})
}

// redactSystemGitConfig applies the rules for the user's Git configuration, which bind a token only to the remotes.
func (t *Tools) redactSystemGitConfig(maskGitConfig func(gitconfig.Config) gitconfig.Config) {
	path := t.ctx.Host.ExpandTemplate("$GIT_CONFIG_SYSTEM")
	if path == "" {
		path = "/etc/gitconfig"
	}
	if !t.ctx.Exists(path) || !t.isGrantedAutomatically(t.ctx.Resolve(path).Path) {
		return
	}
	document := t.parseConfig(path, redact.GitConfig)
	if document == nil {
		return
	}
	redacted := document.Redact(redact.Options{})
	if redacted.HasSecrets && t.ctx.Taint.IsTrustedPath(path) {
		config, err := gitconfig.Parse(t.ctx.Taint.ReadConfig(path))
		if err == nil {
			redacted.Text = maskGitConfig(config).String()
		}
	}
	t.replaceGrantedConfig(path, redacted, settings.Source{Origin: settings.FromGit})
}
