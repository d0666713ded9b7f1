//go:build unix

package quarantine

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/autoexec"
)

// targetKind selects the rule that decides which changes to a target are kept.
type targetKind int

// The kinds are stored in journals, so new ones go at the end.
const (
	projectFileKind targetKind = iota
	pointerKind
	configKind
	hooksKind
	commonDirKind
	alternatesKind
	legacyRemotesKind
	rebaseTodoKind
	strategyKind
	applyOptionsKind
	sequencerOptionsKind
)

// target is a protected file or directory with its accepted state.
type target struct {
	Path   string
	Kind   targetKind
	Reason string
	// WorkTree is the Git work tree whose history may be checked out at Path, or "".
	WorkTree string
	Baseline snapshot
	// Initial is the first baseline. A command may return to it, as `git stash pop` does.
	Initial snapshot
	// Mounted is set while a mount keeps the command from Path, so that any change comes from outside.
	Mounted bool
	// FirstMissing is Path or its highest ancestor that did not exist at launch, or "".
	FirstMissing string
	// Directory is that of [autoexec.Rule]. DirectoryInode identifies it after a rename, and is 0 for a target
	// that was added after launch.
	Directory      string
	DirectoryInode uint64
	// GitDir is where a .git entry led when it was last accepted.
	GitDir string
	// Filter is that of [autoexec.Rule].
	Filter *autoexec.KeyFilter

	owner   *gitDir // nil for a project file or a .git entry
	pending pendingChange
}

// pendingChange is a change to a project file that the command may still be writing.
type pendingChange struct {
	state               snapshot
	firstSeen, lastSeen time.Time
}

const (
	// settleInterval is how long a project file must stay the same before it is examined during a run.
	settleInterval = 100 * time.Millisecond
	// settleTimeout bounds that wait for a file that keeps changing.
	settleTimeout = 500 * time.Millisecond
	// replayTimeout replaces both during a rebase, which stops if a file changes between two commits.
	replayTimeout = 10 * time.Second
)

func (s snapshot) equal(other snapshot) bool { return maps.EqualFunc(s, other, Entry.equal) }

// hasSettled records that the target's state is current, and reports whether it is time to examine it.
func (t *target) hasSettled(current snapshot, isReplayingCommits bool) bool {
	now := time.Now()
	if t.pending.firstSeen.IsZero() {
		t.pending = pendingChange{state: current, firstSeen: now, lastSeen: now}
	} else if !t.pending.state.equal(current) {
		t.pending.state = current
		t.pending.lastSeen = now
	}
	if isReplayingCommits {
		return now.Sub(t.pending.firstSeen) >= replayTimeout
	}
	return now.Sub(t.pending.lastSeen) >= settleInterval || now.Sub(t.pending.firstSeen) >= settleTimeout
}

// setBaseline accepts entry as the state of path.
func (t *target) setBaseline(path string, entry Entry) {
	t.Baseline = maps.Clone(t.Baseline) // Initial may share it
	if t.Baseline == nil {
		t.Baseline = snapshot{}
	}
	t.Baseline[path] = entry
	if entry.Type == Absent {
		delete(t.Baseline, path)
	}
}

// listChangedPaths returns the paths at which current differs from the baseline. Deleted paths come last,
// so that whatever is in their way has been removed when they are restored.
func (t *target) listChangedPaths(current snapshot) []string {
	var changed []string
	for _, path := range slices.Sorted(maps.Keys(current)) {
		if !current[path].equal(t.Baseline[path]) {
			changed = append(changed, path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.Baseline)) {
		if current[path].Type == Absent {
			changed = append(changed, path)
		}
	}
	return changed
}

// move changes the target's paths after the directory oldRoot was renamed to newRoot. It returns to its first
// baseline, since it may have followed a directory that took oldRoot's place.
func (t *target) move(oldRoot, newRoot string) {
	t.Path = filepath.Join(newRoot, t.Path[len(oldRoot):])
	t.Initial = t.Initial.move(oldRoot, newRoot)
	t.Baseline = t.Initial
}

func (s snapshot) move(oldRoot, newRoot string) snapshot {
	moved := snapshot{}
	for path, entry := range s {
		moved[filepath.Join(newRoot, path[min(len(oldRoot), len(path)):])] = entry
	}
	return moved
}
