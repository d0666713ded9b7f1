package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/fsguard/checkpoint/internal/objects"
	"github.com/sluice/sluice/fsguard/checkpoint/internal/recordfile"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
	"github.com/sluice/sluice/policy/workspace"
)

// ErrNoChange means that no recorded run has changed a file.
var ErrNoChange = errors.New("no run has changed a file in this project")

// Selection is some consecutive runs, and perhaps only some paths.
type Selection struct {
	// First and Last are inclusive. If both are 0, they select the last run that changed a file.
	// If only Last is, it selects the latest run.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// Paths are absolute. A directory selects everything under it, and nil every path.
	Paths []string `json:"paths,omitempty"`
}

// ParseRuns parses N, N..M or N.. into a selection. "" gives the zero value.
func ParseRuns(text string) (Selection, error) {
	if text == "" {
		return Selection{}, nil
	}
	firstText, lastText, isRange := strings.Cut(text, "..")
	first, err := strconv.ParseInt(firstText, 10, 64)
	last := first
	if isRange && err == nil {
		last, err = strconv.ParseInt(cmp.Or(lastText, "0"), 10, 64)
	}
	if err != nil || first < 1 || (lastText != "" && last < first) {
		return Selection{}, fmt.Errorf("expected a run such as 7, or a range such as 5..7 or 5.., not %q", text)
	}
	return Selection{First: first, Last: last}, nil
}

// FormatRuns is the inverse of [ParseRuns], for a selection that has been resolved.
func (s Selection) FormatRuns() string {
	if s.First == s.Last {
		return strconv.FormatInt(s.First, 10)
	}
	return fmt.Sprintf("%d..%d", s.First, s.Last)
}

// reader is a view of the store while it is locked.
type reader struct {
	store   *Store
	objects *objects.Store
	runs    []*Run
	records [][]byte
}

// withReader brings the history up to date, and runs operate under the lock.
func (s *Store) withReader(ctx context.Context, terminal io.Writer, operate func(*reader) error) error {
	if !pathutil.Exists(s.history.Path) {
		return operate(&reader{store: s})
	}
	return s.withLock(ctx, func() (err error) {
		// With a full disk the recorded runs stay readable. An undo takes its own checkpoint, and reports the error.
		if err := s.refresh(ctx, terminal); errors.Is(err, recordfile.ErrNewerVersion) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		r := &reader{store: s}
		r.runs, r.records, err = s.readRuns()
		if err != nil {
			return err
		}
		r.objects, err = objects.Open(s.dir)
		if err != nil {
			return err
		}
		defer r.objects.Close()
		return operate(r)
	})
}

func (r *reader) readContent(entry workspace.Entry) ([]byte, error) {
	if !hasContent(entry) {
		return nil, fs.ErrNotExist
	}
	var content bytes.Buffer
	err := r.objects.CopyObject(&content, entry.Content)
	return content.Bytes(), err
}

func (s *Store) getRelativePath(path string) string {
	relative, _ := filepath.Rel(s.root, path) // both are absolute
	return relative
}

// isSignificant reports whether a user would call change a change to the project.
func (r *reader) isSignificant(change workspace.Change) bool {
	gitDir, name := r.store.splitGitPath(change.Path)
	if gitDir == "" {
		return true
	}
	isDir := change.Before.Mode.IsDir() || change.After.Mode.IsDir()
	isLoss := isGitObject(name) && change.Before.Exists()
	return !isDir && (isLoss || !isGitCache(name)) && !r.isEquivalent(change.Path, change.Before, change.After)
}

// selectChanges resolves selection, and returns its runs and their effect.
func (r *reader) selectChanges(selection *Selection) ([]*Run, []netChange, error) {
	if selection.First == 0 {
		return r.selectLastChange(selection)
	}
	if selection.Last == 0 && len(r.runs) > 0 {
		selection.Last = r.runs[len(r.runs)-1].ID
	}
	runs := slices.DeleteFunc(slices.Clone(r.runs), func(run *Run) bool {
		return run.ID < selection.First || run.ID > selection.Last
	})
	if len(runs) == 0 || selection.First < r.runs[0].ID || selection.Last > r.runs[len(r.runs)-1].ID {
		return nil, nil, &textutil.HintError{
			Err:  fmt.Errorf("run %s is not in this project's history", selection.FormatRuns()),
			Hint: "sluice history lists the runs",
		}
	}
	changes, err := combineChanges(runs)
	return runs, slices.DeleteFunc(changes, selection.excludesChange), err
}

func (s *Selection) excludesChange(change netChange) bool {
	return s.Paths != nil && !pathutil.WithinAny(change.Path, s.Paths)
}

// selectLastChange finds the last run with a significant change to the selected paths. An agent that has exited ends
// after its commands, and so comes before them.
func (r *reader) selectLastChange(selection *Selection) ([]*Run, []netChange, error) {
	byPosition := func(a, b *Run) int { return cmp.Compare(a.lastRecord, b.lastRecord) }
	for _, run := range slices.Backward(slices.SortedFunc(slices.Values(r.runs), byPosition)) {
		changes, err := combineChanges([]*Run{run})
		if err != nil {
			return nil, nil, err
		}
		changes = slices.DeleteFunc(changes, selection.excludesChange)
		if slices.ContainsFunc(changes, func(change netChange) bool { return r.isSignificant(change.Change) }) {
			selection.First = run.ID
			selection.Last = run.ID
			return []*Run{run}, changes, nil
		}
	}
	return nil, nil, ErrNoChange
}

// Summary is a run with the size of its effect.
type Summary struct {
	*Run
	// The counts are of files and symlinks in the work tree.
	AddedCount    int `json:"added"`
	ModifiedCount int `json:"modified"`
	DeletedCount  int `json:"deleted"`
	// ChangesGit is set if a reference, the index or other state of a repository changed.
	ChangesGit bool `json:"git"`
}

// ListRuns returns the last runCount runs, oldest first, or all of them if runCount is 0.
func (s *Store) ListRuns(ctx context.Context, runCount int) (summaries []Summary, err error) {
	err = s.withReader(ctx, nil, func(r *reader) error {
		for _, run := range r.runs[max(len(r.runs)-cmp.Or(runCount, len(r.runs)), 0):] {
			changes, err := combineChanges([]*Run{run})
			if err != nil {
				return err
			}
			summaries = append(summaries, r.summarizeRun(run, changes))
		}
		return nil
	})
	return summaries, err
}

func isFile(entry workspace.Entry) bool { return entry.Exists() && !entry.Mode.IsDir() }

func (r *reader) summarizeRun(run *Run, changes []netChange) Summary {
	summary := Summary{Run: run}
	for _, change := range changes {
		switch gitDir, _ := r.store.splitGitPath(change.Path); {
		case gitDir != "":
			summary.ChangesGit = summary.ChangesGit || r.isSignificant(change.Change)
		case isFile(change.Before) && isFile(change.After):
			summary.ModifiedCount++
		case isFile(change.Before):
			summary.DeletedCount++
		case isFile(change.After):
			summary.AddedCount++
		}
	}
	return summary
}
