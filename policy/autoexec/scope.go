package autoexec

import (
	"slices"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Rule protects a path that no mount can: a change to it is reverted and kept for review.
type Rule struct {
	// Path is absolute. It is free of symlinks when the policy is resolved.
	Path   string
	Reason string
	// WorkTree is the Git work tree whose existing history may be checked out at Path, or "".
	WorkTree string
	// Directory is the subdirectory that Path configures, which a command may remove or rename with it.
	// It is "" for the project's root, the working directory, those between, and the root of a work tree.
	Directory string
	// MountedUntilGit is set if a read-only mount covers Path until the command starts Git.
	MountedUntilGit bool
	// Filter accepts some changes to the file. It may be nil.
	Filter *KeyFilter
}

// PrivateIndex describes an index with entries whose files the command cannot see as they are on the host.
type PrivateIndex struct {
	GitDir string
	Format gitrepo.ObjectFormat
	// SkippedPaths are the files and directories, relative to the work tree, that Git inside must not examine.
	SkippedPaths []string
}

// Scope is everything that a command can write and that another program later executes.
type Scope struct {
	Project string
	// Writable records, for each path at which the level can change, whether the command can write under it.
	Writable map[string]bool
	// Exempt are the paths that a user's rule grants by name.
	Exempt []string
	// ScanRoots are the writable directories in which a repository can appear.
	ScanRoots []string
	// Search covers the ScanRoots at any depth, except those that contain the home directory.
	Search Search
	// Repositories are the work trees and bare repositories that exist at launch.
	Repositories []string
	// RedirectedGitDirs are the Git directories whose config is a private copy inside the sandbox.
	RedirectedGitDirs []string
	// PrivateHooksDir is the hooks directory that becomes a private copy when the command starts Git, or "".
	PrivateHooksDir string
	// PrivateIndexes are the indexes that are a private copy inside the sandbox.
	PrivateIndexes []PrivateIndex
	// HookTemplates are the directories from which `git init` copies hooks.
	HookTemplates []string
	// RelativeHookPaths are where Git looks for hooks in any work tree, also a new one.
	RelativeHookPaths []string
	Rules             []Rule
}

const (
	// GitReason is the Reason of the rules for Git's files.
	GitReason = "Git acts on it outside the sandbox"
	// GitStartDir holds the FIFO that Git opens when it starts, which removes the mounts marked MountedUntilGit.
	GitStartDir = "/dev/sluice/git-start"
	// GitStartFile is the name of that FIFO.
	GitStartFile = "config"
	// KnownRepositoriesFile lists, in a project's state directory, the gitlinks that no Search covers.
	KnownRepositoriesFile = "repositories"
)

// IsWritable reports whether the command can write path on the host.
func (s *Scope) IsWritable(path string) bool {
	for ancestor := range pathutil.Ancestors(path) {
		isWritable, found := s.Writable[ancestor]
		if found {
			return isWritable
		}
	}
	return false
}

// IsExempt reports whether a user's rule grants path by naming protectedPath or a path under it.
func (s *Scope) IsExempt(path, protectedPath string) bool {
	return slices.ContainsFunc(s.Exempt, func(granted string) bool {
		return pathutil.Within(path, granted) && pathutil.Within(granted, protectedPath)
	})
}

// NewVerdict returns the denial of a change to protectedPath.
func NewVerdict(protectedPath, reason string) settings.Verdict {
	return settings.Verdict{
		Reason: "changes to " + protectedPath + " are quarantined",
		Source: settings.Source{Origin: settings.FromProtection, Name: reason},
		Fix:    settings.Fix{{Key: settings.ReadWritePaths, Value: settings.EscapePath(protectedPath)}},
	}
}
