// Package gitrepo reads the on-disk structure of Git repositories (gitrepository-layout(5)) without running Git.
//
// Sandboxed commands can write everything that it reads, so every read is bounded and none blocks on a FIFO.
// It is not a supported API.
package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// PointerPrefix precedes the path in a .git file.
	PointerPrefix = "gitdir: "
	// MaxConfigBytes is the size limit of a configuration file.
	MaxConfigBytes = 16 << 20
	// MaxIncludeDepth is Git's limit on nested include directives.
	MaxIncludeDepth = 10
	// MaxGitDirs is the limit on the submodule and worktree directories of one repository.
	MaxGitDirs = 4096

	maxPointerBytes = 1 << 20 // Git's limit for a .git file
)

// ParsePointer returns the path in the content of a .git, commondir or gitdir file, or "" if there is none.
func ParsePointer(content []byte, prefix string) string {
	text, _, _ := strings.Cut(strings.TrimRight(string(content), "\r\n"), "\x00")
	path, hasPrefix := strings.CutPrefix(text, prefix)
	if !hasPrefix {
		return ""
	}
	return path
}

// ReadPointer returns the absolute path that file points to, or "". The result may contain symlinks and "..".
func ReadPointer(file, prefix string) string {
	content, err := pathutil.ReadRegularFile(file, maxPointerBytes)
	if err != nil {
		return ""
	}
	path := ParsePointer(content, prefix)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Dir(file) + string(filepath.Separator) + path
}

// FindGitDir returns the Git directory, free of symlinks, that Git uses when it starts in directory.
// It returns "" if directory is neither a work tree nor a Git directory.
func FindGitDir(directory string) string {
	dotGit := filepath.Join(directory, ".git")
	info, err := os.Lstat(dotGit)
	switch {
	case err != nil && IsGitDir(directory):
		return directory
	case err != nil:
		return ""
	case info.IsDir():
		return dotGit
	}
	target := ReadPointer(dotGit, PointerPrefix)
	if target == "" {
		target = dotGit
	}
	resolved, _ := filepath.EvalSymlinks(target) // "" if it does not resolve
	return resolved
}

// FindCommonDir returns the directory, free of symlinks, that holds the configuration and objects of gitDir.
func FindCommonDir(gitDir string) string {
	target := ReadPointer(filepath.Join(gitDir, "commondir"), "")
	if target == "" {
		return gitDir
	}
	resolved, err := filepath.EvalSymlinks(target)
	if err != nil {
		return gitDir
	}
	return resolved
}

// IsGitDir reports whether directory has the entries by which Git recognizes a Git directory.
func IsGitDir(directory string) bool {
	has := func(name string) bool { return pathutil.Exists(filepath.Join(directory, name)) }
	return has("HEAD") && (has("commondir") || has("objects"))
}

// ListWorktreeDirs returns the administrative directories of the linked worktrees of commonDir.
func ListWorktreeDirs(commonDir string) ([]string, error) {
	return listSubdirectories(filepath.Join(commonDir, "worktrees"))
}

// gitDirEntries are the directories that Git itself creates in a Git directory.
var gitDirEntries = []string{
	"objects", "refs", "reftable", "logs", "hooks", "info", "lfs", "rr-cache", "modules", "worktrees", "branches",
}

// ListModuleDirs returns the Git directories of the direct submodules of gitDir.
func ListModuleDirs(gitDir string) ([]string, error) {
	var modules []string
	root := filepath.Join(gitDir, "modules")
	pending := []string{root}
	// A submodule's name may contain slashes, so its directory can be at any depth.
	for visitedCount := 0; len(pending) > 0; visitedCount++ {
		if visitedCount > MaxGitDirs {
			return modules, fmt.Errorf("%s has more than the limit of %d directories", root, MaxGitDirs)
		}
		directory := pending[0]
		children, err := listSubdirectories(directory)
		if err != nil {
			return modules, err
		}
		if directory != root && pathutil.Exists(filepath.Join(directory, "HEAD")) {
			modules = append(modules, directory)
			children = slices.DeleteFunc(children, func(child string) bool {
				return slices.Contains(gitDirEntries, filepath.Base(child))
			})
		}
		pending = append(pending[1:], children...)
	}
	return modules, nil
}

// listSubdirectories fails on an unreadable directory, because a command could hide a submodule with chmod.
func listSubdirectories(directory string) ([]string, error) {
	entries, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if len(entries) > MaxGitDirs {
		return nil, fmt.Errorf("%s has more than the limit of %d entries", directory, MaxGitDirs)
	}
	var subdirectories []string
	for _, entry := range entries {
		if entry.IsDir() {
			subdirectories = append(subdirectories, filepath.Join(directory, entry.Name()))
		}
	}
	return subdirectories, nil
}

// Entries of a Git directory that make Git run a program or use another repository.
const (
	ConfigFile         = "config"
	WorktreeConfigFile = "config.worktree"
	HooksDir           = "hooks"
	CommonDirFile      = "commondir"
	AlternatesFile     = "objects/info/alternates"
	HTTPAlternatesFile = "objects/info/http-alternates"
	RemotesDir         = "remotes"
	BranchesDir        = "branches"
	RebaseTodoFile     = "rebase-merge/git-rebase-todo"
	RebaseStrategyFile = "rebase-merge/strategy"
	ApplyOptionsFile   = "rebase-apply/apply-opt"
	SequencerOptsFile  = "sequencer/opts"
)

var executedEntries = []string{
	ConfigFile, WorktreeConfigFile, HooksDir, CommonDirFile, AlternatesFile, HTTPAlternatesFile, RemotesDir,
	BranchesDir, RebaseTodoFile, RebaseStrategyFile, ApplyOptionsFile, SequencerOptsFile,
}

// FindExecutedPath returns the entry that contains path and that Git acts on if directory is a Git directory,
// or path itself if it is a .git file in directory. It returns "" for any other path.
func FindExecutedPath(directory, path string) string {
	if path == filepath.Join(directory, ".git") {
		info, err := os.Lstat(path)
		if err != nil || !info.IsDir() {
			return path
		}
	}
	for _, name := range executedEntries {
		entry := filepath.Join(directory, name)
		if path == entry || strings.HasPrefix(path, entry+string(filepath.Separator)) {
			return entry
		}
	}
	return ""
}
