package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/workspace"
)

// undoProgram is the Program of an undo.
const undoProgram = "sluice undo"

// UndoOptions modify an undo.
type UndoOptions struct {
	// Force also overwrites the conflicts.
	Force bool
	// DryRun only computes the result.
	DryRun bool
	// Terminal shows the progress of long work. It may be nil.
	Terminal io.Writer
}

// Conflict is a path that an undo leaves as it is.
type Conflict struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// IsUnchecked is set if the quarantine had not checked the earlier content. [UndoOptions.Force] keeps such a path.
	IsUnchecked bool `json:"unchecked,omitempty"`
}

// UndoResult is what an undo did, or would do. Its paths are relative to the project's root.
type UndoResult struct {
	// Runs are those that were undone.
	Runs Selection `json:"runs"`
	// RunID identifies the undo in the history. It is 0 if nothing was changed.
	RunID int64 `json:"run,omitempty"`
	// Restored and Removed list paths in the work tree.
	Restored []string `json:"restored"`
	Removed  []string `json:"removed"`
	// GitFileCount is the number of files that were restored or removed in Git directories.
	GitFileCount int        `json:"gitFiles"`
	Conflicts    []Conflict `json:"conflicts"`
	// Omitted lists the changed paths whose content is not stored.
	Omitted []string `json:"omitted"`
}

// HasSteps reports whether the undo changes a file.
func (r *UndoResult) HasSteps() bool {
	return r.RunID != 0 || len(r.Restored)+len(r.Removed)+r.GitFileCount > 0
}

// Undo gives the selected paths the state that they had before the selected runs. It first takes a checkpoint, so
// that it can be undone. If the last run is an undo that was interrupted, the zero selection completes that.
func (s *Store) Undo(ctx context.Context, selection Selection, options UndoOptions) (*UndoResult, error) {
	result := new(UndoResult)
	err := s.withReader(ctx, options.Terminal, func(r *reader) error {
		p := &undoPlanner{reader: r, result: result, isForced: options.Force}
		if err := p.planUndo(selection); err != nil || options.DryRun || len(p.steps) == 0 {
			return err
		}
		recording := &Recording{store: s, spec: Spec{Program: undoProgram, Terminal: options.Terminal}, isReleased: true}
		changes, err := recording.start(ctx, &result.Runs)
		if err != nil {
			return fmt.Errorf("take the checkpoint that precedes an undo: %w", err)
		}
		if len(changes) > 0 { // the project has changed since the plan was made
			r.runs, r.records, err = s.readRuns()
			err = cmp.Or(err, p.planUndo(result.Runs))
		}
		if err == nil {
			result.RunID = recording.id
			err = r.applySteps(ctx, p.steps, options.Terminal)
		}
		_, endErr := recording.finish(context.WithoutCancel(ctx))
		return errors.Join(err, endErr)
	})
	return result, err
}

// undoPlanner decides what an undo does to each path.
type undoPlanner struct {
	*reader
	result   *UndoResult
	isForced bool
	// isResumed is set if an interrupted undo of the same runs may have removed a path without replacing it yet.
	isResumed bool
	// steps lead from the current state, Before, to the restored one, After. They are sorted by path.
	steps []workspace.Change
}

func (p *undoPlanner) planUndo(selection Selection) error {
	if count := len(p.runs); count > 0 && p.runs[count-1].Interrupted && p.runs[count-1].Undoes != nil {
		interrupted := *p.runs[count-1].Undoes
		if selection.First == 0 && (selection.Paths == nil || slices.Equal(selection.Paths, interrupted.Paths)) {
			selection = interrupted
		}
		p.isResumed = selection.First == interrupted.First
	}
	runs, changes, err := p.selectChanges(&selection)
	if err != nil {
		return err
	}
	*p.result = UndoResult{Runs: selection, Restored: []string{}, Removed: []string{}, Conflicts: []Conflict{}}
	p.result.Omitted = p.listOmitted(runs, changes, &selection)
	p.steps = nil
	usedGitDirs, err := p.listGitDirsInUse(runs, changes)
	if err != nil {
		return err
	}
	for _, change := range changes {
		step := workspace.Change{Path: change.Path, Before: p.store.index.Lookup(change.Path), After: change.Before}
		if step.Before.Has(workspace.Stub) {
			step.Before = workspace.Entry{}
		}
		gitDir, gitName := p.store.splitGitPath(change.Path)
		isNewObject := isGitObject(gitName) && !change.Before.Exists()
		switch {
		case isSameState(step.Before, step.After), step.After.Has(workspace.Omitted):
		case gitName == excludeFile && step.Before.Exists() && step.After.Exists():
		case isNewObject && (usedGitDirs[gitDir] || selection.Paths != nil):
		case step.Before.Has(workspace.Omitted) && !step.After.Exists() && !p.isForced:
		default:
			p.addStep(step, change, gitDir != "")
		}
	}
	return nil
}

// listGitDirsInUse returns the Git directories whose state has also changed outside runs since they began, and so may
// refer to their objects.
func (p *undoPlanner) listGitDirsInUse(runs []*Run, changes []netChange) (map[string]bool, error) {
	ownRecords := collectRecords(runs)
	others := new(Run)
	for _, record := range p.records[runs[0].firstRecord:] {
		if len(record) > 1 && record[0] == changesRecord && !ownRecords[&record[1]] {
			others.changeRecords = append(others.changeRecords, record[1:])
		}
	}
	otherChanges, err := combineChanges([]*Run{others})
	for _, change := range changes {
		if change.hasOutsideEdit {
			otherChanges = append(otherChanges, change)
		}
	}
	used := map[string]bool{}
	for _, change := range otherChanges {
		gitDir, name := p.store.splitGitPath(change.Path)
		if gitDir != "" && !used[gitDir] && !isGitObject(name) && !isGitSetting(name) && p.isSignificant(change.Change) {
			used[gitDir] = true
		}
	}
	return used, err
}

// isGitSetting reports whether name, in a Git directory, is configuration or a hook, and so refers to no object.
func isGitSetting(name string) bool {
	return filepath.Base(name) == gitrepo.ConfigFile || filepath.Base(filepath.Dir(name)) == gitrepo.HooksDir
}

// findConflict returns why step, which reverts change, would lose work, or "".
func (p *undoPlanner) findConflict(step workspace.Change, change netChange) string {
	current := step.Before
	_, gitName := p.store.splitGitPath(step.Path)
	isUntouched := p.isEquivalent(step.Path, current, change.After) || (p.isResumed && !current.Exists()) ||
		(p.isResumed && current.Mode.IsDir() && step.After.Mode.IsDir())
	switch {
	case step.After.Has(workspace.Provisional):
		return "its earlier content was recorded before the quarantine had checked it"
	case current.Has(workspace.Omitted):
		return "its content is not stored, so overwriting it could not be undone"
	case isGitObject(gitName):
		return ""
	case !isUntouched:
		return "it was changed after the run"
	case change.hasOutsideEdit && !p.store.isGitIndex(step.Path):
		return "it was also changed outside these runs"
	}
	return ""
}

func (p *undoPlanner) addStep(step workspace.Change, change netChange, isInGitDir bool) {
	path := p.store.getRelativePath(step.Path)
	// Otherwise a command could get a change past the quarantine by marking a checkpoint.
	isUnchecked := step.After.Has(workspace.Provisional)
	canForce := p.isForced && !isUnchecked
	if reason := p.findConflict(step, change); reason != "" && !canForce {
		if _, gitName := p.store.splitGitPath(step.Path); !isGitCache(gitName) {
			p.result.Conflicts = append(p.result.Conflicts, Conflict{Path: path, Reason: reason, IsUnchecked: isUnchecked})
		}
		return
	}
	p.steps = append(p.steps, step)
	switch {
	case !isFile(step.Before) && !isFile(step.After) && isInGitDir:
	case isInGitDir:
		p.result.GitFileCount++
	case step.After.Mode.IsDir():
		p.result.Restored = append(p.result.Restored, path+"/")
	case step.After.Exists():
		p.result.Restored = append(p.result.Restored, path)
	case step.Before.Mode.IsDir():
		p.result.Removed = append(p.result.Removed, path+"/")
	default:
		p.result.Removed = append(p.result.Removed, path)
	}
}
