package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/fsguard/internal/patch"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/workspace"
)

// ChangeKind is what happened to a path.
type ChangeKind string

// The kinds of change.
const (
	Added    ChangeKind = "added"
	Modified ChangeKind = "modified"
	Deleted  ChangeKind = "deleted"
)

func classifyChange(existedBefore, existsAfter bool) ChangeKind {
	switch {
	case !existedBefore:
		return Added
	case !existsAfter:
		return Deleted
	}
	return Modified
}

// FileDiff is the change to one path in the work tree.
type FileDiff struct {
	// Path is relative to the project's root. That of a directory ends with a slash.
	Path   string     `json:"path"`
	Change ChangeKind `json:"change"`
	// OldMode and NewMode are octal permissions. They are set only if they differ.
	OldMode      string `json:"oldMode,omitempty"`
	NewMode      string `json:"newMode,omitempty"`
	IsBinary     bool   `json:"binary,omitempty"`
	AddedLines   int    `json:"addedLines"`
	RemovedLines int    `json:"removedLines"`
	// Patch is "" for a change that Git cannot express, such as an empty directory.
	Patch string `json:"patch,omitempty"`
}

// Diff is the effect of some runs.
type Diff struct {
	Runs  []*Run      `json:"runs"`
	Files []FileDiff  `json:"files"`
	Refs  []RefChange `json:"refs"`
	// ChangesGit is set if any state of a repository changed, such as its index.
	ChangesGit bool `json:"git"`
	// Omitted lists the changed paths whose content is not stored.
	Omitted []string `json:"omitted"`
	// Overlapping lists the other runs that were active meanwhile, whose changes may be included.
	Overlapping []int64 `json:"overlapping,omitempty"`
}

// DiffOptions select the detail of a [Diff].
type DiffOptions struct {
	// IncludeBinary gives a binary file a patch that `git apply` accepts, instead of a notice.
	IncludeBinary bool
	// IsVisible hides each absolute path for which it returns false. It may be nil.
	IsVisible func(path string) bool
}

// ComputeDiff returns the effect of the selected runs.
func (s *Store) ComputeDiff(ctx context.Context, selection Selection, options DiffOptions) (*Diff, error) {
	diff := &Diff{Files: []FileDiff{}, Refs: []RefChange{}}
	err := s.withReader(ctx, nil, func(r *reader) error {
		runs, changes, err := r.selectChanges(&selection)
		if err != nil {
			return err
		}
		if options.IsVisible != nil {
			changes = slices.DeleteFunc(changes, func(change netChange) bool { return !options.IsVisible(change.Path) })
		}
		diff.Runs = runs
		diff.Refs = append(diff.Refs, r.listRefChanges(listPlainChanges(changes))...)
		diff.Omitted = r.listOmitted(runs, changes, &selection)
		diff.Overlapping = r.listOverlapping(runs)
		diff.ChangesGit = r.summarizeRun(nil, changes).ChangesGit
		return r.addFiles(ctx, diff, changes, options)
	})
	return diff, err
}

func isOmitted(change workspace.Change) bool {
	return change.Before.Has(workspace.Omitted) || change.After.Has(workspace.Omitted)
}

func (r *reader) addFiles(ctx context.Context, diff *Diff, changes []netChange, options DiffOptions) error {
	style := patch.AsNotice
	if options.IncludeBinary {
		style = patch.AsLiteral
	}
	objectFormat := readObjectFormat(gitrepo.FindGitDir(r.store.root))
	parents := map[string]bool{}
	for _, change := range changes {
		parents[filepath.Dir(change.Path)] = true
	}
	for _, change := range changes {
		gitDir, _ := r.store.splitGitPath(change.Path + "/") // that includes a .git file, which Git does not patch
		if gitDir != "" || isOmitted(change.Change) {
			continue
		}
		file := FileDiff{Path: r.store.getRelativePath(change.Path)}
		if change.Before.Exists() && change.After.Exists() && change.Before.Mode.Perm() != change.After.Mode.Perm() {
			file.OldMode = fmt.Sprintf("%o", change.Before.Mode.Perm())
			file.NewMode = fmt.Sprintf("%o", change.After.Mode.Perm())
		}
		if !isFile(change.Before) && !isFile(change.After) {
			file.Path += "/"
			file.Change = classifyChange(change.Before.Exists(), change.After.Exists())
			if file.Change == Modified || !parents[change.Path] { // otherwise its files imply it
				diff.Files = append(diff.Files, file)
			}
			continue
		}
		before, beforeErr := r.readVersion(change.Before)
		after, afterErr := r.readVersion(change.After)
		if err := errors.Join(beforeErr, afterErr, ctx.Err()); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		fileDiff := patch.Diff{Name: file.Path, Before: before, After: after}
		file.Change = classifyChange(before != nil, after != nil)
		file.IsBinary = fileDiff.IsBinary()
		file.Patch = fileDiff.Format(style, objectFormat)
		if !file.IsBinary {
			file.AddedLines, file.RemovedLines = patch.CountLines(file.Patch)
		}
		diff.Files = append(diff.Files, file)
	}
	return nil
}

func (r *reader) readVersion(entry workspace.Entry) (*patch.Version, error) {
	if !isFile(entry) {
		return nil, nil
	}
	content, err := r.readContent(entry)
	return &patch.Version{Mode: entry.Mode, Content: content}, err
}

// listOmitted returns the relative paths of the large files and regenerable directories that runs changed. A checkpoint
// sees only the top of such a directory, so this searches the others for an entry that last changed during a run.
func (r *reader) listOmitted(runs []*Run, changes []netChange, selection *Selection) []string {
	paths := []string{}
	for _, change := range changes {
		if isOmitted(change.Change) {
			paths = append(paths, r.store.getRelativePath(change.Path))
		}
	}
	for path, entry := range r.store.index.All() {
		if !entry.Has(workspace.Omitted) || !entry.Mode.IsDir() {
			continue
		}
		relative := r.store.getRelativePath(path)
		isExcluded := selection.excludesChange(netChange{Change: workspace.Change{Path: path}})
		if !isExcluded && !slices.Contains(paths, relative) && hasChangeDuring(path, runs) {
			paths = append(paths, relative)
		}
	}
	slices.Sort(paths)
	return paths
}

func (r *Run) includesTime(moment time.Time) bool {
	return !moment.Before(r.Start) && (r.End.IsZero() || !moment.After(r.End))
}

func hasChangeDuring(directory string, runs []*Run) (isFound bool) {
	_ = filepath.WalkDir(directory, func(path string, _ fs.DirEntry, _ error) error {
		status, _ := workspace.ReadStatus(path) // an entry that cannot be read shows no change
		isFound = slices.ContainsFunc(runs, func(run *Run) bool { return run.includesTime(time.Unix(0, status.ChangeTime)) })
		if isFound {
			return fs.SkipAll
		}
		return nil
	})
	return isFound
}

// listOverlapping returns the other runs that share a checkpoint's changes with runs.
func (r *reader) listOverlapping(runs []*Run) []int64 {
	records := collectRecords(runs)
	var ids []int64
	for _, other := range r.runs {
		isShared := func(record []byte) bool { return records[&record[0]] }
		if slices.ContainsFunc(other.changeRecords, isShared) && !slices.Contains(runs, other) {
			ids = append(ids, other.ID)
		}
	}
	return ids
}
