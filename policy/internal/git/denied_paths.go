package git

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// ExcludeDeniedPaths adds the work tree's denied paths to info/exclude, inside the sandbox only.
// Otherwise `git add -A`, `git clean` and `git stash -u` fail on them.
func (s *State) ExcludeDeniedPaths() {
	var patterns []string
	for _, path := range s.listDeniedPaths() {
		patterns = append(patterns, s.formatIgnorePattern(path))
	}
	if len(patterns) == 0 {
		return
	}
	excludeFile := s.repository.excludeFile()
	if s.ctx.Paths.Level(excludeFile) == pathrule.Denied {
		return
	}
	resolved := s.ctx.Resolve(excludeFile)
	if resolved.Path != excludeFile || !resolved.Exists || !resolved.Mode.IsRegular() {
		return
	}
	slices.Sort(patterns)
	content := string(s.ctx.Taint.ReadConfig(excludeFile)) + "\n" + strings.Join(patterns, "\n") + "\n"
	s.ctx.ReplaceFile(excludeFile, content, settings.Source{Origin: settings.FromGit})
}

// FindExclusion returns the repository's exclude file and the pattern for path, or "" if path is not in the work tree.
func (s *State) FindExclusion(path string) (excludeFile, pattern string) {
	if s.repository == nil || !pathutil.Within(path, s.ctx.ProjectRoot) {
		return "", ""
	}
	return s.repository.excludeFile(), s.formatIgnorePattern(path)
}

// ListTrackedDenials returns the denied and masked paths that Git's index lists. Git can still show their content.
func (s *State) ListTrackedDenials() []string {
	deniedPaths := slices.DeleteFunc(s.listDeniedPaths(), func(path string) bool { return path == s.ctx.ProjectRoot })
	for path, grant := range s.ctx.Paths.Grants() {
		if grant.Masked && s.repository != nil {
			deniedPaths = append(deniedPaths, path)
		}
	}
	if len(deniedPaths) == 0 {
		return nil
	}
	var trackedPaths []string
	format := gitrepo.ObjectFormat(s.repository.config.Get("extensions.objectformat"))
	// A damaged index only shortens a report.
	_ = gitrepo.VisitIndex(s.repository.gitDir, format, func(name []byte) {
		indexedPath := filepath.Join(s.ctx.ProjectRoot, string(name))
		for _, path := range deniedPaths {
			if pathutil.Within(indexedPath, path) && !slices.Contains(trackedPaths, path) {
				trackedPaths = append(trackedPaths, path)
			}
		}
	})
	slices.Sort(trackedPaths)
	return trackedPaths
}

// listDeniedPaths returns the paths of the denials in the work tree, or nil outside a repository.
func (s *State) listDeniedPaths() []string {
	if s.repository == nil {
		return nil
	}
	var paths []string
	for path, restriction := range s.ctx.Paths.Restrictions() {
		if restriction.Level == pathrule.Denied && pathutil.Within(path, s.ctx.ProjectRoot) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r *repository) excludeFile() string { return filepath.Join(r.commonDir, "info", "exclude") }

// formatIgnorePattern returns the gitignore(5) pattern that matches exactly path, which is in the project.
func (s *State) formatIgnorePattern(path string) string {
	return escapePattern(filepath.ToSlash(path[len(s.ctx.ProjectRoot):]))
}

// escapePattern returns a pattern in Git's wildcard syntax that matches text.
func escapePattern(text string) string {
	escaper := strings.NewReplacer(`\`, `\\`, "[", `\[`, "*", `\*`, "?", `\?`, " ", `\ `, "\n", "?")
	return escaper.Replace(text)
}
