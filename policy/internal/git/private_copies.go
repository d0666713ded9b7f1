package git

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// selectPrivateHooksDir gives the command a private copy of the repository's hooks directory, unless a rule other
// than Git's own protection applies to the directory or to a path in it.
func (s *State) selectPrivateHooksDir() {
	if s.repository == nil || !s.ctx.Host.HasMounts() || !s.ctx.Paths.IsWritableOnHost(s.repository.commonDir) {
		return
	}
	hooksDir := filepath.Join(s.repository.commonDir, gitrepo.HooksDir)
	restriction := s.ctx.Paths.GetRestriction(hooksDir)
	if restriction == nil || restriction.Source.Name != autoexec.GitReason || s.ctx.Paths.GetGrant(hooksDir) != nil {
		return
	}
	if entry := s.ctx.Lstat(hooksDir); entry.Err == nil && !entry.Mode.IsDir() {
		return
	}
	for path := range s.ctx.Paths.RulePaths() {
		if path != hooksDir && pathutil.Within(path, hooksDir) {
			return
		}
	}
	s.privateHooksDir = hooksDir
}

// selectPrivateIndexes gives the command a private copy of each index that has an entry for a denied path.
func (s *State) selectPrivateIndexes() {
	if !s.ctx.Host.HasMounts() {
		return
	}
	namesByWorkTree := map[string][]string{}
	for _, path := range s.listDeniedPaths() {
		if workTree := s.findWorkTreeAbove(path); workTree != "" && pathutil.Within(workTree, s.ctx.ProjectRoot) {
			namesByWorkTree[workTree] = append(namesByWorkTree[workTree], filepath.ToSlash(path[len(workTree)+1:]))
		}
	}
	for _, workTree := range slices.Sorted(maps.Keys(namesByWorkTree)) {
		s.addPrivateIndex(gitrepo.FindGitDir(workTree), namesByWorkTree[workTree])
	}
}

// addPrivateIndex selects the index of gitDir if it has an entry at or under one of names, and can be copied.
func (s *State) addPrivateIndex(gitDir string, names []string) {
	indexPath := filepath.Join(gitDir, gitrepo.IndexFile)
	if gitDir == "" || !s.protector.NeedsProtection(indexPath) || s.ctx.Paths.Level(gitDir) != pathrule.ReadWrite {
		return
	}
	if entry := s.ctx.Lstat(indexPath); entry.Err != nil || !entry.Mode.IsRegular() {
		return
	}
	config, _ := s.loadConfig(filepath.Join(gitrepo.FindCommonDir(gitDir), gitrepo.ConfigFile)) // Git rejects it too
	format := gitrepo.ObjectFormat(config.Get("extensions.objectformat"))
	readFile := func(name string) ([]byte, error) {
		return pathutil.ReadRegularFile(filepath.Join(gitDir, name), gitrepo.MaxIndexBytes)
	}
	content, err := readFile(gitrepo.IndexFile)
	var index *gitrepo.Index
	if err == nil {
		index, err = gitrepo.DecodeIndex(content, format, readFile)
	}
	if err != nil {
		s.ctx.AddNote("Git fails on a denied file that %s lists, because %v", indexPath, err)
		return
	}
	if index.HasEntryUnder(names) {
		private := autoexec.PrivateIndex{GitDir: gitDir, Format: format, SkippedPaths: names}
		s.privateIndexes = append(s.privateIndexes, private)
	}
}
