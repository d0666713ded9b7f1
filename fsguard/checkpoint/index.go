package checkpoint

import (
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

// minCompactedBytes is the size of the appended changes below which the index file is never rewritten.
const minCompactedBytes = 64 << 10

// The first record of the index file is its roots, separated by NUL. Each later one is a list of changes.
const rootSeparator = "\x00"

// loadIndex applies what other processes have written since the last call. It needs the lock.
func (s *Store) loadIndex() error {
	records, isRestart, err := s.indexLog.ReadNew()
	if err != nil {
		return err
	}
	if isRestart {
		s.index.SetRoots(nil)
		s.snapshotBytes = 0
		if len(records) < 2 { // the file is new, or a power failure has truncated it
			return nil
		}
		s.index.SetRoots(strings.Split(string(records[0]), rootSeparator))
		records = records[1:]
		s.snapshotBytes = int64(len(records[0]))
	}
	for _, record := range records {
		if err := workspace.DecodeChanges(record, s.index.ApplyChange); err != nil {
			return err
		}
	}
	return nil
}

// saveChanges applies changes to the index and stores them. With needsSnapshot it rewrites the file.
func (s *Store) saveChanges(changes []workspace.Change, needsSnapshot bool) (err error) {
	defer func() {
		if err != nil {
			s.indexLog.Close() // the next use reads the file again
		}
	}()
	s.index.Apply(changes)
	record := workspace.AppendChanges(nil, changes)
	appendedBytes := s.indexLog.Size() + int64(len(record)) - s.snapshotBytes
	if !needsSnapshot && appendedBytes < max(s.snapshotBytes/4, minCompactedBytes) {
		return s.indexLog.Append(record)
	}
	snapshot := s.index.AppendSnapshot(nil)
	s.snapshotBytes = int64(len(snapshot))
	return s.indexLog.Replace([]byte(strings.Join(s.index.Roots(), rootSeparator)), snapshot)
}

// selectPath leaves out regenerable directories, and the files that exist only while sluice or Git is working.
func (s *Store) selectPath(path string, isDir bool) workspace.Action {
	name := filepath.Base(path)
	if strings.HasPrefix(name, temporaryPrefix) || (isDir && s.isOwnDir(path)) {
		return workspace.Ignore
	}
	gitDir, gitName := s.splitGitPath(path)
	switch {
	case gitDir == "" && isDir && workspace.IsRegenerable(path):
		return workspace.Omit
	case gitDir == "":
	case strings.HasPrefix(name, "index.sluice"), !isDir && strings.HasSuffix(name, ".lock"):
		return workspace.Ignore
	case name == redirectDir && !strings.Contains(gitName, "refs/"), s.belongsToOtherWorktree(gitDir, gitName):
		return workspace.Ignore
	}
	return workspace.Include
}

// isOwnDir reports whether path is where sluice keeps state, which can be inside a project such as the home directory.
func (s *Store) isOwnDir(path string) bool {
	return filepath.Base(path) == "sluice" &&
		(path == pathutil.Resolve(s.host.StateDir()).Path || path == filepath.Dir(s.host.ProjectsDir()))
}
