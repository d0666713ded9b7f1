package checkpoint

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

const (
	// temporaryPrefix starts the name of a file that sluice is about to rename.
	temporaryPrefix = ".sluice-"
	// redirectDir is the quarantine's directory in a Git directory.
	redirectDir    = "sluice"
	packedRefsFile = "packed-refs"
	headFile       = "HEAD"
	// excludeFile lists sluice's stubs while a command runs, so an earlier version can hide files from Git.
	excludeFile = "info/exclude"
	// reftableList changes whenever a reference does in a repository with the reftable format, which is not decoded.
	reftableList = "reftable/tables.list"
)

// splitGitPath returns the outermost Git directory that contains path, and path relative to it. gitDir is "" for a path
// in the work tree. Every root other than the project's is a Git directory.
func (s *Store) splitGitPath(path string) (gitDir, name string) {
	if pathutil.Within(path, s.root) {
		before, after, isInGitDir := strings.Cut(path[len(s.root):], "/.git/")
		if !isInGitDir {
			return "", ""
		}
		return s.root + before + "/.git", after
	}
	for _, root := range s.index.Roots() {
		if pathutil.Within(path, root) {
			return root, strings.TrimPrefix(path[len(root):], "/")
		}
	}
	// The project no longer uses that directory.
	return filepath.Dir(path), filepath.Base(path)
}

// belongsToOtherWorktree reports whether name, in the Git directory that a linked worktree shares with others, is the
// private state of one of those. Their users change it during this project's runs.
func (s *Store) belongsToOtherWorktree(gitDir, name string) bool {
	isMainState := name == headFile || name == gitrepo.IndexFile || name == "logs/HEAD"
	if pathutil.Within(gitDir, s.root) || (!isMainState && filepath.Dir(name) != "worktrees") {
		return false
	}
	ownDir := gitrepo.FindGitDir(s.root)
	return ownDir != gitDir && ownDir != filepath.Join(gitDir, name)
}

// isGitObject reports whether name, in a Git directory, is an object or a pack. Git only adds and prunes those.
func isGitObject(name string) bool {
	_, rest, isInObjects := strings.Cut("/"+name, "/objects/")
	return isInObjects && !strings.HasPrefix(rest, "info") && !strings.Contains(name, "refs/")
}

// isGitCache reports whether name, in a Git directory, changes without any change to the repository's content.
func isGitCache(name string) bool {
	return isGitObject(name) || slices.Contains([]string{"FETCH_HEAD", "exclude", "gc.pid"}, filepath.Base(name))
}

func (s *Store) isGitIndex(path string) bool {
	gitDir, name := s.splitGitPath(path)
	return gitDir != "" && filepath.Base(name) == gitrepo.IndexFile && !strings.Contains(name, "refs/")
}

// readObjectFormat returns the hash function of the repository whose Git directory is gitDir.
func readObjectFormat(gitDir string) gitrepo.ObjectFormat {
	path := filepath.Join(gitrepo.FindCommonDir(gitDir), gitrepo.ConfigFile)
	text, _ := pathutil.ReadRegularFile(path, gitrepo.MaxConfigBytes) // without it the format is the default
	config, _ := gitconfig.Parse(text)
	return gitrepo.ObjectFormat(config.Get("extensions.objectformat"))
}

// readStagedBlobs returns nil unless entry, at path, is a valid Git index.
func (r *reader) readStagedBlobs(path string, entry workspace.Entry) map[string]gitrepo.ObjectID {
	content, err := r.readContent(entry)
	if err != nil {
		return nil
	}
	blobs, err := gitrepo.ListStagedBlobs(content, readObjectFormat(filepath.Dir(path)))
	if err != nil {
		return nil
	}
	return blobs
}

// isEquivalent is like isSameState, but ignores the cached status in a Git index, which `git status` refreshes.
func (r *reader) isEquivalent(path string, first, second workspace.Entry) bool {
	if isSameState(first, second) {
		return true
	}
	if !hasContent(first) || !hasContent(second) || !r.store.isGitIndex(path) {
		return false
	}
	staged := r.readStagedBlobs(path, first)
	return staged != nil && maps.Equal(staged, r.readStagedBlobs(path, second))
}

// RefChange is a reference that moved. Before or After is "" if it did not exist.
type RefChange struct {
	// Name starts with the repository's directory if that is not the project's root.
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// listRefChanges compares the loose and the packed references of each Git directory that changes touch.
func (r *reader) listRefChanges(changes []workspace.Change) []RefChange {
	byGitDir := map[string]map[string]workspace.Change{}
	ownHead := filepath.Join(gitrepo.FindGitDir(r.store.root), headFile)
	for _, change := range changes {
		gitDir, name := r.store.splitGitPath(change.Path)
		if change.Path == ownHead {
			name = headFile // also that of a linked worktree
		}
		if name == headFile || name == packedRefsFile || strings.HasPrefix(name, "refs/") || name == reftableList {
			if byGitDir[gitDir] == nil {
				byGitDir[gitDir] = map[string]workspace.Change{}
			}
			byGitDir[gitDir][name] = change
		}
	}
	var refChanges []RefChange
	for _, gitDir := range slices.Sorted(maps.Keys(byGitDir)) {
		refChanges = append(refChanges, r.compareRefs(gitDir, byGitDir[gitDir])...)
	}
	return refChanges
}

// compareRefs takes the files that changed in gitDir, by name. For another file it uses the latest checkpoint.
func (r *reader) compareRefs(gitDir string, changed map[string]workspace.Change) []RefChange {
	getChange := func(name string) workspace.Change {
		if change, isChanged := changed[name]; isChanged {
			return change
		}
		current := r.store.index.Lookup(filepath.Join(gitDir, name))
		return workspace.Change{Before: current, After: current}
	}
	packedBefore := r.readPackedRefs(getChange(packedRefsFile).Before)
	packedAfter := r.readPackedRefs(getChange(packedRefsFile).After)
	names := slices.Collect(maps.Keys(changed))
	if _, isRepacked := changed[packedRefsFile]; isRepacked {
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(packedBefore)), maps.Keys(packedAfter))
	}
	slices.Sort(names)
	prefix := ""
	if workTree := filepath.Dir(gitDir); workTree != r.store.root && pathutil.Within(workTree, r.store.root) {
		prefix = r.store.getRelativePath(workTree) + ":"
	}
	var refChanges []RefChange
	for _, name := range slices.Compact(names) {
		ref := RefChange{Name: prefix + name}
		switch change := getChange(name); name {
		case packedRefsFile:
		case reftableList:
			ref = RefChange{Name: prefix + "reftable", Before: "earlier references", After: "later references"}
		default:
			ref.Before = r.readRef(change.Before, packedBefore[name])
			ref.After = r.readRef(change.After, packedAfter[name])
		}
		if ref.Before != ref.After {
			refChanges = append(refChanges, ref)
		}
	}
	return refChanges
}

// readRef returns the target in the loose reference entry, or else packed.
func (r *reader) readRef(entry workspace.Entry, packed string) string {
	const maxRefBytes = 4096
	if entry.Size > maxRefBytes {
		return packed
	}
	content, err := r.readContent(entry)
	if err != nil {
		return packed
	}
	return strings.TrimPrefix(strings.TrimSpace(string(content)), "ref: ")
}

func (r *reader) readPackedRefs(entry workspace.Entry) map[string]string {
	refs := map[string]string{}
	content, _ := r.readContent(entry) // a repository need not have the file
	for line := range strings.Lines(string(content)) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	}
	return refs
}
