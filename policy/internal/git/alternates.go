package git

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

const (
	// alternateMarkerKind is the kind of the state markers for the entries that a sandboxed command added.
	alternateMarkerKind = "git-alternate"
	// maxAlternateDepth is the depth of the last alternates file that Git reads. The repository's own has depth 0.
	maxAlternateDepth = 5
	// maxAlternateCount bounds the work for alternates files that a sandboxed command may have written.
	maxAlternateCount = 1024
)

// grantAlternates grants the trusted alternate object directories of gitDir and of its submodules, read-only.
func (s *State) grantAlternates(gitDir string) {
	s.followAlternates(filepath.Join(gitDir, gitrepo.AlternatesFile), 0, true)
	modules, _ := gitrepo.ListModuleDirs(gitDir) // protectGitDir reports the error
	for _, module := range modules {
		s.grantAlternates(module)
	}
}

// followAlternates records the object directories that file lists as dependencies, and grants the trusted ones.
// mayGrant is false if an untrusted entry led to file.
func (s *State) followAlternates(file string, depth int, mayGrant bool) {
	if depth > maxAlternateDepth || !s.ctx.Exists(file) {
		return
	}
	mayGrant = mayGrant && s.ctx.Resolve(file).Path == file // the markers describe paths without symlinks
	content := s.ctx.Taint.ReadConfig(file)
	normalized := string(content)
	for _, entry := range gitrepo.ParseAlternates(content) {
		directory := resolveRelativeTo(filepath.Dir(filepath.Dir(file)), entry)
		required := dependency{file: file, directory: directory, flag: "--ro"}
		if len(s.dependencies) >= maxAlternateCount {
			break
		}
		if slices.Contains(s.dependencies, required) || !s.isObjectDir(directory) {
			continue
		}
		s.dependencies = append(s.dependencies, required)
		isTrusted := mayGrant && s.trustAlternate(file, entry, directory)
		if isTrusted {
			s.ctx.GrantReadOnly(entry, settings.Source{Origin: settings.FromGit})
		}
		// `git clone --shared ../source` stores its working directory before "..", and the sandbox may not have it.
		if isTrusted && strings.Contains(entry, "/../") {
			normalized = strings.Replace(normalized, entry+"\n", directory+"\n", 1)
		}
		s.followAlternates(filepath.Join(filepath.Dir(directory), gitrepo.AlternatesFile), depth+1, isTrusted)
	}
	if normalized != string(content) && s.ctx.Paths.Level(file) != pathrule.Denied {
		s.ctx.ReplaceFile(file, normalized, settings.Source{Origin: settings.FromGit})
	}
}

// trustAlternate reports whether the user, not a sandboxed command, made entry of file refer to directory.
func (s *State) trustAlternate(file, entry, directory string) bool {
	// `git clone` writes absolute paths. A relative one changes its target when the user moves the repository.
	if !filepath.IsAbs(entry) || s.isHomeRepository(filepath.Dir(directory)) {
		return false
	}
	isRecorded := s.newPointerMarker(file, directory).IsSet()
	return isRecorded || (!newAlternateMarker(s.ctx.Host, entry).IsSet() && s.trustPointer(file, directory))
}

func newAlternateMarker(host *hostenv.Host, entry string) hostenv.Marker {
	return host.Marker(alternateMarkerKind, entry, 0)
}

// MarkAddedAlternates records the entries that a sandboxed command added to an alternates file, whose content
// changed from before to after. They then stay untrusted if the user moves or copies the repository.
func MarkAddedAlternates(host *hostenv.Host, before, after []byte) error {
	var err error
	oldEntries := gitrepo.ParseAlternates(before)
	for _, entry := range gitrepo.ParseAlternates(after) {
		if !slices.Contains(oldEntries, entry) {
			err = errors.Join(err, newAlternateMarker(host, entry).Set())
		}
	}
	return err
}

// isObjectDir reports whether directory, which is free of symlinks, is the object directory of a repository.
func (s *State) isObjectDir(directory string) bool {
	gitDir := filepath.Dir(directory)
	return filepath.Base(directory) == "objects" && gitrepo.IsGitDir(gitDir) && !s.ctx.Host.ContainsHome(gitDir)
}
