//go:build unix

package quarantine

import (
	"path/filepath"
	"strconv"

	"github.com/sluice/sluice/policy/gitrepo"
)

// PrivateCopies locates a command's private copies of Git's files.
type PrivateCopies struct {
	// ConfigDirs maps a Git directory to the directory to mount at its [RedirectDir].
	ConfigDirs map[string]string
	// HookDirs maps a hooks directory to the directory to mount under its read-only mount.
	HookDirs map[string]string
	// Indexes maps an index to the name of its copy, which is in the same directory.
	Indexes map[string]string
}

// LocatePrivateCopies returns what the sandbox must mount.
func (m *Monitor) LocatePrivateCopies() PrivateCopies {
	scope := &m.state.Scope
	copies := PrivateCopies{ConfigDirs: map[string]string{}, HookDirs: map[string]string{}, Indexes: map[string]string{}}
	for index, path := range scope.RedirectedGitDirs {
		copies.ConfigDirs[path] = filepath.Join(m.journal.path, strconv.Itoa(index))
	}
	if scope.PrivateHooksDir != "" {
		copies.HookDirs[scope.PrivateHooksDir] = filepath.Join(m.journal.path, gitrepo.HooksDir)
	}
	// `git stash` renames the index's lock file to a name in the Git directory, so both must be on one mount.
	for _, index := range scope.PrivateIndexes {
		copies.Indexes[filepath.Join(index.GitDir, gitrepo.IndexFile)] = "index." + filepath.Base(m.journal.path)
	}
	return copies
}
