package checkpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/fsguard/checkpoint/internal/objects"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

// maxExaminedBytes bounds the content that describeLoss hashes.
const maxExaminedBytes = 32 << 20

// Builds delete and write these again all the time.
var (
	outputDirs       = []string{"build", "dist", "out", "bin", "obj", "coverage", "tmp", ".cache"}
	outputExtensions = []string{".o", ".a", ".so", ".d", ".pyc", ".class", ".log", ".tmp", ".lock", ".pid", ".swp"}
)

func isBuildOutput(relativePath string) bool {
	isOutputDir := func(name string) bool { return slices.Contains(outputDirs, name) }
	return slices.Contains(outputExtensions, filepath.Ext(relativePath)) ||
		slices.ContainsFunc(strings.Split(filepath.Dir(relativePath), "/"), isOutputDir)
}

// lossAnalysis is what describeLoss knows about one checkpoint.
type lossAnalysis struct {
	*reader
	changes map[string]workspace.Change
	// newObjects has the hexadecimal ids of the loose objects that were added.
	newObjects    map[string]bool
	hasMovedRef   bool
	examinedBytes int64
	// workTrees has nil for one that was removed, so that nothing can be said about it.
	workTrees map[string]*stagedFiles
}

// stagedFiles is the content of a work tree's index before and after the changes.
type stagedFiles struct {
	commonDir     string
	format        gitrepo.ObjectFormat
	before, after map[string]gitrepo.ObjectID
}

// describeLoss says which uncommitted work changes destroyed, or returns "". That is a deleted repository, a deleted
// file that Git does not have, or one that was reset to its version in Git. It needs the lock.
func (s *Store) describeLoss(changes []workspace.Change) string {
	isRemoval := func(change workspace.Change) bool { return hasContent(change.Before) && !change.After.Exists() }
	if !slices.ContainsFunc(changes, func(c workspace.Change) bool { return isRemoval(c) || s.isGitIndex(c.Path) }) {
		return ""
	}
	analysis := &lossAnalysis{
		reader:     &reader{store: s},
		changes:    map[string]workspace.Change{},
		newObjects: map[string]bool{},
		workTrees:  map[string]*stagedFiles{},
	}
	keptEntries := map[uint64]workspace.Entry{} // by inode
	keptContents := map[workspace.Digest]bool{}
	for _, change := range changes {
		analysis.changes[change.Path] = change
		keptContents[change.After.Content] = true
		keptEntries[change.After.Inode] = change.After
	}
	var candidates []workspace.Change
	for _, change := range changes {
		isGone := hasContent(change.Before) && change.Before.Size > 0 && !keptContents[change.Before.Content]
		switch gitDir, name := s.splitGitPath(change.Path); {
		case gitDir == "":
			if isGone && !change.Before.Has(workspace.Provisional) && !isBuildOutput(s.getRelativePath(change.Path)) {
				candidates = append(candidates, change)
			}
		case name == headFile && isRemoval(change) && keptEntries[change.Before.Inode].ModTime != change.Before.ModTime:
			return "deleted the Git repository in " + filepath.Dir(gitDir)
		case isGitObject(name):
			analysis.newObjects[filepath.Base(filepath.Dir(name))+filepath.Base(name)] = !change.Before.Exists()
		case filepath.Base(name) == headFile, strings.Contains(name, "refs/"), name == reftableList:
			analysis.hasMovedRef = true
		}
	}
	return formatLoss(analysis.listLostPaths(candidates))
}

func formatLoss(paths []string) string {
	switch len(paths) {
	case 0:
		return ""
	case 1:
		return "destroyed uncommitted work in " + paths[0]
	}
	return fmt.Sprintf("destroyed uncommitted work in %s and %d more", paths[0], len(paths)-1)
}

// listLostPaths returns the relative paths of the candidates that lost work.
func (a *lossAnalysis) listLostPaths(candidates []workspace.Change) []string {
	if len(candidates) == 0 {
		return nil
	}
	var err error
	a.objects, err = objects.Open(a.store.dir)
	if err != nil { // the hint is optional
		return nil
	}
	defer a.objects.Close()
	var paths []string
	for _, change := range candidates {
		workTree := a.findWorkTree(change.Path)
		if staged := a.loadStagedFiles(workTree); staged != nil && a.isLost(staged, change.Path[len(workTree)+1:], change) {
			paths = append(paths, a.store.getRelativePath(change.Path))
		}
	}
	return paths
}

// getChange also describes a path that has not changed.
func (a *lossAnalysis) getChange(path string) workspace.Change {
	if change, isChanged := a.changes[path]; isChanged {
		return change
	}
	current := a.store.index.Lookup(path)
	return workspace.Change{Path: path, Before: current, After: current}
}

// findWorkTree returns the innermost work tree that contained path, or else the project's root.
func (a *lossAnalysis) findWorkTree(path string) string {
	for directory := range pathutil.Ancestors(filepath.Dir(path)) {
		if directory == a.store.root || a.getChange(filepath.Join(directory, ".git")).Before.Exists() {
			return directory
		}
	}
	return a.store.root
}

func (a *lossAnalysis) loadStagedFiles(workTree string) *stagedFiles {
	staged, isLoaded := a.workTrees[workTree]
	if isLoaded {
		return staged
	}
	if marker := a.getChange(filepath.Join(workTree, ".git")); marker.After.Exists() || !marker.Before.Exists() {
		gitDir := cmp.Or(gitrepo.FindGitDir(workTree), filepath.Join(workTree, ".git"))
		index := a.getChange(filepath.Join(gitDir, gitrepo.IndexFile))
		staged = &stagedFiles{commonDir: gitrepo.FindCommonDir(gitDir), format: readObjectFormat(gitDir)}
		staged.before = a.readStagedBlobs(index.Path, index.Before)
		staged.after = staged.before
		if index.After.Content != index.Before.Content {
			staged.after = a.readStagedBlobs(index.Path, index.After)
		}
	}
	a.workTrees[workTree] = staged
	return staged
}

// computeBlobID returns stagedID if Git would convert the line ends to give that, and "" once the analysis has read its
// share.
func (a *lossAnalysis) computeBlobID(
	format gitrepo.ObjectFormat,
	entry workspace.Entry,
	stagedID gitrepo.ObjectID,
) gitrepo.ObjectID {
	a.examinedBytes += entry.Size
	if a.examinedBytes > maxExaminedBytes {
		return ""
	}
	content, _ := a.readContent(entry) // undo reports damage
	id := format.ComputeBlobID(content)
	if id != stagedID && format.ComputeBlobID(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))) == stagedID {
		return stagedID
	}
	return id
}

func (a *lossAnalysis) isNewObject(id gitrepo.ObjectID) bool {
	return a.newObjects[fmt.Sprintf("%x", id)]
}

// isLost takes the name of the changed file in staged.
func (a *lossAnalysis) isLost(staged *stagedFiles, name string, change workspace.Change) bool {
	before := a.computeBlobID(staged.format, change.Before, staged.before[name])
	if before == "" {
		return staged.before[name] == "" && len(a.newObjects) == 0 && !isFile(change.After)
	}
	wasStaged := before == staged.before[name]
	objectPath := fmt.Sprintf("%s/objects/%x/%x", staged.commonDir, before[:1], before[1:])
	if !wasStaged && a.store.index.Lookup(objectPath).Exists() { // it has been committed or stashed
		return false
	}
	if !isFile(change.After) {
		return !wasStaged
	}
	after := a.computeBlobID(staged.format, change.After, staged.after[name])
	isReset := after != "" && after == staged.after[name] && !a.isNewObject(after)
	// If no reference moved, a file that matched the index and was reset had staged changes.
	return isReset && (!wasStaged || !a.hasMovedRef)
}
