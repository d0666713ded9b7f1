package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/sluice/sluice/fsguard/checkpoint"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

const (
	// maxSingleRunEntries bounds the scan that a single run makes by default. A session watches instead.
	maxSingleRunEntries = 50_000
	maxSessionEntries   = 1_000_000
	// sizeCheckInterval is how long single runs assume that a project is still too large.
	sizeCheckInterval = 24 * time.Hour
)

// runRecorder takes the checkpoints before and after each of a session's commands.
type runRecorder struct {
	store *checkpoint.Store
	// isTooLarge is set once the project has exceeded the limits of a session.
	isTooLarge atomic.Bool

	mu sync.Mutex
	// running maps each recording to its command until it ends. unreleased holds it while its processes may remain.
	running    map[*checkpoint.Recording]*Cmd
	unreleased map[*checkpoint.Recording]bool
}

func newRunRecorder(p *policy.Policy) *runRecorder {
	return &runRecorder{
		store:      checkpoint.Open(p.Host, p.Project.Root),
		running:    map[*checkpoint.Recording]*Cmd{},
		unreleased: map[*checkpoint.Recording]bool{},
	}
}

// beginRecording returns nil if the run gets no checkpoint, after telling the user about any unexpected reason.
// files is nil for an unconfined command.
func (s *Session) beginRecording(
	ctx context.Context,
	p *policy.Policy,
	files *policy.Resolved,
	spec checkpoint.Spec,
) *checkpoint.Recording {
	setting := p.Settings.Value(settings.Checkpoints)
	var canChangeProject bool
	spec.Roots, canChangeProject = p.ListCheckpointRoots(files)
	if !setting.On || !canChangeProject || s.runs.isTooLarge.Load() {
		return nil
	}
	spec.MaxEntries = maxSessionEntries
	hasDefaultLimit := s.singleCommand && setting.Source.Origin == settings.FromDefault
	sizeMarker := p.Host.Marker("large-projects", p.Project.Root, sizeCheckInterval)
	switch {
	case hasDefaultLimit && sizeMarker.IsSet():
		return nil
	case hasDefaultLimit:
		spec.MaxEntries = maxSingleRunEntries
	case !s.singleCommand:
		s.runs.store.Watch()
	}
	recording, err := s.runs.store.Begin(ctx, spec)
	switch isTooLarge := errors.Is(err, checkpoint.ErrTooLarge); {
	case isTooLarge && hasDefaultLimit:
		_ = sizeMarker.Set() // otherwise the next run counts again
		if noticeMarker := p.Host.Marker("checkpoint-notices", p.Project.Root, 0); !noticeMarker.IsSet() {
			_ = noticeMarker.Set() // otherwise the notice is repeated
			s.recorder.sendNotice("single runs take no checkpoint here, because " + err.Error() +
				"; use sluice run --session NAME, which watches the files, or --checkpoint")
		}
	case isTooLarge:
		s.runs.isTooLarge.Store(true)
		s.recorder.sendNotice("commands have no checkpoint, because " + err.Error())
	case err != nil && ctx.Err() == nil:
		s.recorder.sendNotice("this run has no checkpoint: " + err.Error())
	}
	return recording
}

// startRecorded takes the checkpoint that precedes c, and starts it on target.
func (s *Session) startRecorded(c *Cmd, target backend.Backend, spec *backend.Spec) (backend.Process, error) {
	recordingSpec := checkpoint.Spec{Program: c.subscriber.programs, Terminal: findProgressTerminal(spec)}
	recording := s.beginRecording(c.ctx, spec.Policy, spec.Files, recordingSpec)
	if recording == nil {
		if err := c.ctx.Err(); err != nil {
			return nil, err
		}
		return target.Start(c.ctx, spec)
	}
	s.runs.add(recording, c)
	if onReleased := spec.OnReleased; onReleased != nil && target.Capabilities().Mounts {
		spec.OnReleased = func() {
			onReleased()
			s.runs.release(recording)
		}
	} else if !s.singleCommand { // the backend cannot tell when the last process exits
		c.releasesRecording = true
	}
	c.recording = recording
	process, err := target.Start(c.ctx, spec)
	if err != nil {
		c.releasesRecording = true
		c.endRecording()
	}
	return process, err
}

func (r *runRecorder) add(recording *checkpoint.Recording, c *Cmd) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[recording] = c
	r.unreleased[recording] = true
}

func (r *runRecorder) release(recording *checkpoint.Recording) {
	r.mu.Lock()
	delete(r.unreleased, recording)
	r.mu.Unlock()
	recording.Release()
}

// close must follow the exit of the session's last process.
func (r *runRecorder) close() {
	r.mu.Lock()
	recordings := slices.Collect(maps.Keys(r.unreleased))
	hasRunning := len(r.running) > 0
	r.mu.Unlock()
	for _, recording := range recordings {
		r.release(recording)
	}
	if !hasRunning { // otherwise endRecording closes it
		r.store.Close()
	}
}

// endRecording takes the checkpoint that follows c.
func (c *Cmd) endRecording() {
	recording := c.recording
	if recording == nil {
		return
	}
	c.recording = nil
	s := c.session
	if c.releasesRecording {
		s.runs.release(recording)
	}
	outcome, err := recording.End(context.WithoutCancel(c.ctx))
	s.runs.mu.Lock()
	delete(s.runs.running, recording)
	s.runs.mu.Unlock()
	if s.isClosed() {
		s.runs.store.Close()
	}
	c.runNumber.Store(outcome.RunID)
	if err != nil {
		s.recorder.sendNoticeTo("the checkpoint after this run is incomplete: "+err.Error(), c.subscriber)
	}
	c.reportLoss(outcome)
}

func (c *Cmd) reportLoss(outcome checkpoint.Outcome) {
	if outcome.Loss != "" {
		text := fmt.Sprintf("this run %s; to restore it: sluice undo %d", outcome.Loss, outcome.RunID)
		c.session.recorder.sendNoticeTo(text, c.subscriber)
	}
}

// MarkCheckpoint ends the current run of each running command, and starts another, so that the work before and after
// this point can be undone separately. It returns the number of the first run after this point.
func (s *Session) MarkCheckpoint(ctx context.Context) (int64, error) {
	s.runs.mu.Lock()
	running := maps.Clone(s.runs.running)
	s.runs.mu.Unlock()
	var numbers []int64
	for recording, c := range running {
		outcome, err := recording.Mark(ctx)
		if errors.Is(err, checkpoint.ErrEnded) {
			continue
		}
		if err != nil {
			return 0, err
		}
		c.reportLoss(outcome)
		numbers = append(numbers, outcome.NextRunID)
	}
	if numbers == nil {
		return 0, errors.New("no running command has checkpoints")
	}
	return slices.Min(numbers), nil
}

// recordEdit runs edit, which changes a file without a command, as a run.
func (s *Session) recordEdit(p *policy.Policy, files *policy.Resolved, edit func() error) error {
	ctx := context.Background()
	if !s.isSandboxed(p) {
		files = nil
	}
	recording := s.beginRecording(ctx, p, files, checkpoint.Spec{Program: "file edit"})
	if recording == nil {
		return edit()
	}
	err := edit()
	recording.Release()
	_, endErr := recording.End(ctx)
	s.recorder.reportError(endErr)
	return err
}

// findProgressTerminal returns the command's standard error if that is a terminal, and otherwise nil.
func findProgressTerminal(spec *backend.Spec) io.Writer {
	if stderr := spec.FDs[2]; stderr != nil && term.IsTerminal(int(stderr.Fd())) {
		return stderr
	}
	return nil
}
