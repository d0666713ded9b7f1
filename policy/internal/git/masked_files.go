package git

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// maxAttributesBytes is the size limit of the global attributes file.
	maxAttributesBytes = 1 << 20
	// maskFilter is the name of the filter driver of masked files.
	maskFilter = "sluice-mask"
	// maskCleanCommand replaces the content of a masked file with that of its index entry. Without one it fails.
	maskCleanCommand = `git cat-file blob :0:%f 2>/dev/null || ` +
		`{ printf 'sluice: %%s is masked, so Git cannot stage it\n' %f >&2; exit 1; }`
)

// PreventStaging keeps Git from storing the placeholder tokens in the masked files at paths. The exclude file and the
// private index do not suffice: `git add --force` overrides the first, and the second lacks its marks at times.
// So each file gets a required clean filter, which applies only in the file's own repository.
func (s *State) PreventStaging(paths []string) {
	attributesByWorkTree := map[string]string{}
	for _, path := range paths {
		if workTree := cmp.Or(s.findWorkTreeAbove(path), s.ctx.ProjectRoot); pathutil.Within(path, workTree) {
			attributesByWorkTree[workTree] += formatMaskAttribute(path[len(workTree):])
		}
	}
	for index, workTree := range slices.Sorted(maps.Keys(attributesByWorkTree)) {
		name := fmt.Sprint("git-mask-", index)
		attributes := s.readGlobalAttributes(workTree) + "\n" + attributesByWorkTree[workTree]
		config := gitconfig.Config{
			{Section: "core", Name: "attributesfile", Value: s.ctx.AddGeneratedFile(name+".attributes", attributes)},
			{Section: "filter", Subsection: maskFilter, Name: "clean", Value: maskCleanCommand},
			{Section: "filter", Subsection: maskFilter, Name: "smudge", Value: "cat"},
			{Section: "filter", Subsection: maskFilter, Name: "required", Value: "true"},
		}
		// Without a repository, the command may run `git init`.
		gitDir := cmp.Or(gitrepo.FindGitDir(workTree), filepath.Join(workTree, ".git"))
		s.SetConfig("includeIf.gitdir:"+escapePattern(gitDir)+".path", s.ctx.AddGeneratedFile(name, config.String()))
	}
}

// findWorkTreeAbove returns the innermost work tree above path, in the project or outside it, or "".
func (s *State) findWorkTreeAbove(path string) string {
	for directory := range pathutil.Ancestors(filepath.Dir(path)) {
		if s.ctx.Exists(filepath.Join(directory, ".git")) {
			return directory
		}
	}
	return ""
}

// formatMaskAttribute returns the gitattributes(5) line for name, which starts at the work tree's root.
func formatMaskAttribute(name string) string {
	pattern := escapePattern(filepath.ToSlash(name))
	// In this file only C-style quotes protect white space.
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(pattern) + `" filter=` + maskFilter + "\n"
}

// readGlobalAttributes returns the content of core.attributesFile, if the command can read the host's file.
func (s *State) readGlobalAttributes(workTree string) string {
	path := s.ctx.Host.ExpandTemplate("$CONFIG/git/attributes")
	if configured := s.mergeConfigs().Get("core.attributesfile"); configured != "" {
		path = s.expandPath(configured, workTree)
	}
	level, grant, _ := s.ctx.Paths.Lookup(s.ctx.Resolve(path).Path)
	if level == pathrule.Denied || grant.Backing != pathrule.BackingHost {
		return ""
	}
	content, _ := pathutil.ReadWithoutSymlinks(s.ctx.Resolve(path).Path, maxAttributesBytes) // Git ignores it too
	return string(content)
}
