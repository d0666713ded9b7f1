package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/internal/wire"
)

const (
	recordVersion = 1
	recordName    = "command.json"
	outputName    = "command.output"
	// replayBytes is how much of a terminal's earlier output a new client gets.
	replayBytes = 64 << 10
	// exitInterrupted is the status of a command that ended with its supervisor.
	exitInterrupted = signalStatusOffset + int(syscall.SIGKILL)
)

// jobRecord is what the session's storage keeps of its main command. It omits the arguments, which may be secret.
type jobRecord struct {
	Version int `json:"version"`
	// Status is nil until the command has exited.
	Status *int `json:"status"`
	// WasRead is set once an attached client has received the status.
	WasRead bool `json:"read"`
}

// job is a command that outlives its clients.
type job struct {
	id      int64
	running *runningCommand // nil for the command of an earlier supervisor
	output  outputLog
	// waitsForUser is set for a program that is idle when it prints nothing.
	waitsForUser bool
	// recordPath is "" for the shell.
	recordPath string

	exited chan struct{} // closed when status is set
	status int

	wasRead atomic.Bool
	// observedEnd is the end of the output at the last call of isBusy.
	observedEnd int64
}

// loadJob returns the main command of an earlier supervisor, or nil.
func loadJob(stateDir string) *job {
	j := &job{id: 1, recordPath: filepath.Join(stateDir, recordName), exited: make(chan struct{})}
	data, _ := os.ReadFile(j.recordPath) // most sessions have none
	var record jobRecord
	if json.Unmarshal(data, &record) != nil || record.Version != recordVersion {
		return nil
	}
	j.output.data, _ = os.ReadFile(filepath.Join(stateDir, outputName)) // a full disk may have prevented it
	j.status = exitInterrupted
	if record.Status != nil {
		j.status = *record.Status
	} else {
		j.output.data = append(j.output.data, "sluice: the session ended before this command did\n"...)
	}
	j.wasRead.Store(record.WasRead)
	j.output.close()
	close(j.exited)
	return j
}

func (j *job) saveRecord() {
	if j.recordPath == "" {
		return
	}
	record := jobRecord{Version: recordVersion, WasRead: j.wasRead.Load()}
	if j.hasExited() {
		record.Status = &j.status
	}
	data, _ := json.Marshal(record) // it has no value that can fail
	if writeFile(j.recordPath, data) != nil {
		_ = os.WriteFile(j.recordPath, data, 0o600) // on a full disk, this can reuse the file's block
	}
}

func (j *job) hasExited() bool {
	select {
	case <-j.exited:
		return true
	default:
		return false
	}
}

// isBusy reports whether the job keeps the session from being idle. j may be nil.
func (j *job) isBusy() bool {
	if j == nil || j.hasExited() {
		return false
	}
	_, end := j.output.getRange()
	hasNewOutput := end != j.observedEnd
	j.observedEnd = end
	isShell := j.recordPath == ""
	return !j.waitsForUser || hasNewOutput || (isShell && hasForegroundJob(j.running.master))
}

// startJob starts command with j's output. The caller does not hold s.mu.
func (s *supervisor) startJob(j *job, command cloud.Command) (err error) {
	j.exited = make(chan struct{})
	j.waitsForUser = command.Terminal != "" && (len(command.Args) == 0 || cloud.FindAgentName(command.Args) != "")
	j.saveRecord()
	j.running, err = s.startCommand(s.ctx, command, false, &j.output, &j.output)
	if err != nil {
		return err
	}
	s.jobs.Go(func() {
		j.status = j.running.wait()
		close(j.exited)
		j.saveRecord()
		j.output.close()
	})
	return nil
}

func (s *supervisor) startMainJob(command cloud.Command) (err error) {
	s.jobStartMu.Lock()
	defer s.jobStartMu.Unlock()
	if mainJob, _ := s.getJobs(); mainJob != nil {
		return errors.New("the session has a main command already")
	}
	j := &job{id: s.nextJobID(), recordPath: filepath.Join(s.StateDir, recordName)}
	j.output.file, err = os.OpenFile(filepath.Join(s.StateDir, outputName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		err = s.startJob(j, command)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mainJob = j
	}
	return err
}

func (s *supervisor) nextJobID() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastJobID++
	return s.lastJobID
}

func (s *supervisor) getJobs() (mainJob, shellJob *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mainJob, s.shellJob
}

// hangUpJobs ends an interactive shell, which ignores SIGTERM.
func (s *supervisor) hangUpJobs() {
	if _, shellJob := s.getJobs(); shellJob != nil {
		shellJob.running.signal(syscall.SIGHUP)
	}
}

// selectJob starts the shell if there is nothing else to attach to.
func (s *supervisor) selectJob(request *wire.Request) (*job, error) {
	s.jobStartMu.Lock()
	defer s.jobStartMu.Unlock()
	mainJob, shellJob := s.getJobs()
	attachment := request.Attachment
	switch {
	case request.Op == wire.OpReadOutput && mainJob == nil:
		return nil, errors.New("the session was created without a command")
	case request.Op == wire.OpReadOutput, mainJob != nil && attachment.JobID == mainJob.id:
		return mainJob, nil
	case shellJob != nil && attachment.JobID == shellJob.id:
		return shellJob, nil
	case attachment.JobID != 0:
		return nil, errors.New("the session was restarted, which ended its processes")
	case mainJob != nil && !mainJob.wasRead.Load() && !attachment.SelectsShell:
		return mainJob, nil
	case shellJob != nil && !shellJob.hasExited():
		return shellJob, nil
	}
	shellJob = &job{id: s.nextJobID()}
	if err := s.startJob(
		shellJob,
		cloud.Command{Terminal: request.Command.Terminal, Size: request.Command.Size},
	); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shellJob = shellJob
	return shellJob, nil
}

func (s *supervisor) prepareAttachment(
	request *wire.Request,
	response *wire.Response,
	stream *wire.Stream,
) (func(), error) {
	j, err := s.selectJob(request)
	if err != nil {
		return nil, err
	}
	isAttached := request.Op == wire.OpAttach
	response.JobID = j.id
	response.HasTerminal = j.running != nil && j.running.master != nil
	start, end := j.output.getRange()
	response.Offset = max(start, request.Attachment.Offset)
	if isAttached && response.HasTerminal && request.Attachment.JobID == 0 {
		response.Offset = max(start, end-replayBytes)
	}
	if !isAttached && !j.hasExited() {
		return func() { j.sendOutputUntil(stream, start, end) }, nil
	}
	return func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		if isAttached && j.running != nil {
			j.redraw(request.Command.Size)
			go func() {
				j.running.receiveFrames(stream)
				cancel()
			}()
		}
		j.followOutput(ctx, stream, response.Offset, isAttached)
	}, nil
}

// redraw changes the terminal's size twice, so that a full-screen program paints for a new client.
func (j *job) redraw(size cloud.WindowSize) {
	if size.Rows > 1 && j.recordPath != "" {
		j.running.resize(cloud.WindowSize{Rows: size.Rows - 1, Columns: size.Columns})
	}
	j.running.resize(size)
}

// sendOutputUntil sends the output of a running job, and no status.
func (j *job) sendOutputUntil(stream *wire.Stream, offset, end int64) {
	for offset < end {
		var chunk []byte
		chunk, offset = j.output.readFrom(context.Background(), offset)
		if stream.Send(wire.Stdout, chunk) != nil {
			return
		}
	}
	_ = stream.Send(wire.Exit, nil) // the client may have disconnected
}

func (j *job) followOutput(ctx context.Context, stream *wire.Stream, offset int64, marksRead bool) {
	for {
		var chunk []byte
		chunk, offset = j.output.readFrom(ctx, offset)
		if len(chunk) == 0 {
			break
		}
		if stream.Send(wire.Stdout, chunk) != nil {
			return
		}
	}
	if ctx.Err() != nil {
		return
	}
	if marksRead {
		j.wasRead.Store(true)
		j.saveRecord()
	}
	_ = stream.Send(wire.Exit, []byte{byte(j.status)}) // the client may have disconnected
}
