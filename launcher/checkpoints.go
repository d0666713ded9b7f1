package launcher

import (
	"context"
	"errors"

	"github.com/sluice/sluice/fsguard/checkpoint"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy"
)

// These types are documented in the package that defines them.
type (
	RunSelection = checkpoint.Selection
	RunSummary   = checkpoint.Summary
	Diff         = checkpoint.Diff
	DiffOptions  = checkpoint.DiffOptions
	UndoOptions  = checkpoint.UndoOptions
	UndoResult   = checkpoint.UndoResult
)

// ErrNoChange means that no recorded run has changed a file.
var ErrNoChange = checkpoint.ErrNoChange

// History is the runs that sluice has recorded in one project. Its methods may be called from several goroutines.
type History struct {
	store *checkpoint.Store
	// located has no settings: a change that is still to be undone may have broken them.
	located  *policy.Policy
	reporter quarantine.Reporter
}

// OpenHistory returns the history of the project that contains config.Dir. The caller must close it.
func OpenHistory(config Config) (*History, error) {
	located, err := policy.Locate(config.Options)
	if err != nil {
		return nil, err
	}
	reporter := quarantine.Reporter{OnFinding: func(quarantine.Finding) {}, OnError: newRecorder(config).reportError}
	return &History{store: checkpoint.Open(located.Host, located.Project.Root), located: located, reporter: reporter}, nil
}

// History returns the history of the session's project. It need not be closed.
func (s *Session) History() *History {
	return &History{store: s.runs.store, located: s.reloader.getLoaded(), reporter: s.recorder.newQuarantineReporter()}
}

// Close releases the history's files.
func (h *History) Close() { h.store.Close() }

// recoverQuarantine reverts what a killed run left in protected files, so that no checkpoint records it.
func (h *History) recoverQuarantine() error { return quarantine.Recover(h.located, h.reporter) }

// ListRuns returns the last runCount runs, oldest first, or all of them if runCount is 0.
func (h *History) ListRuns(ctx context.Context, runCount int) ([]RunSummary, error) {
	if err := h.recoverQuarantine(); err != nil {
		return nil, err
	}
	return h.store.ListRuns(ctx, runCount)
}

// ComputeDiff returns the effect of the selected runs. It includes files that the policy denies to commands,
// unless options.IsVisible hides them.
func (h *History) ComputeDiff(ctx context.Context, selection RunSelection, options DiffOptions) (*Diff, error) {
	if err := h.recoverQuarantine(); err != nil {
		return nil, err
	}
	return h.store.ComputeDiff(ctx, selection, options)
}

// Undo gives the selected paths the state that they had before the selected runs. It leaves a path that has changed
// since as it is, and lists it as a conflict. The undo is itself a run, which can be undone.
func (h *History) Undo(ctx context.Context, selection RunSelection, options UndoOptions) (*UndoResult, error) {
	if err := h.recoverQuarantine(); err != nil {
		return nil, err
	}
	return h.store.Undo(ctx, selection, options)
}

// Clear deletes all of the project's checkpoints.
func (h *History) Clear(ctx context.Context) error { return h.store.Clear(ctx) }

// MarkCheckpoint records the current state, as an empty run, and returns that run's number.
func (h *History) MarkCheckpoint(ctx context.Context) (int64, error) {
	if err := h.recoverQuarantine(); err != nil {
		return 0, err
	}
	if _, canChangeProject := h.located.ListCheckpointRoots(nil); !canChangeProject {
		return 0, errors.New("the home directory is not a project, and has no checkpoints")
	}
	recording, err := h.store.Begin(ctx, checkpoint.Spec{Program: "sluice checkpoint", MaxEntries: maxSessionEntries})
	if err != nil {
		return 0, err
	}
	recording.Release()
	outcome, err := recording.End(ctx)
	return outcome.RunID, err
}
