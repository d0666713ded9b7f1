package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/launcher"
)

const (
	defaultTimeout = 2 * time.Minute
	// maxJobs limits the running background jobs.
	maxJobs = 64
	// maxFinishedJobs limits the finished jobs whose output is kept until it is read.
	maxFinishedJobs = 256
)

// job is a started command.
type job struct {
	cmd     *launcher.Cmd
	output  outputBuffer
	notices outputBuffer
	cancel  context.CancelFunc
	done    chan struct{}
	err     error // set when done closes
}

func startJob(
	ctx context.Context,
	session *launcher.Session,
	timeout time.Duration,
	args []string,
	configure func(*launcher.Cmd),
) (*job, error) {
	j := &job{done: make(chan struct{})}
	ctx, j.cancel = context.WithCancel(ctx)
	j.cmd = session.Command(ctx, args[0], args[1:]...)
	j.cmd.Stdout = &j.output
	j.cmd.Stderr = &j.output
	j.cmd.Config.OnNotice = func(text string) { fmt.Fprintln(&j.notices, "sluice:", text) }
	configure(j.cmd)
	if err := j.cmd.Start(); err != nil {
		j.cancel()
		return nil, err
	}
	go func() {
		defer close(j.done)
		defer j.cancel()
		// The timeout starts after Start, which may have prompted the user.
		timer := time.AfterFunc(cmp.Or(timeout, math.MaxInt64), j.cancel)
		j.err = j.cmd.Wait()
		if !timer.Stop() {
			j.err = fmt.Errorf("the command timed out after %s", timeout)
		}
	}()
	return j, nil
}

func (j *job) isFinished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// takeResult returns the output and the notices since the last call, and all denials.
func (j *job) takeResult() result {
	r := result{Output: j.output.drain(), Notices: strings.TrimSpace(j.notices.drain())}
	r.addDenials(j.cmd.Denials()...)
	return r
}

// waitForResult waits for the job to exit.
func (j *job) waitForResult() (result, error) {
	<-j.done
	r := j.takeResult()
	r.ExitCode = new(0)
	if exit, ok := errors.AsType[*launcher.ExitError](j.err); ok {
		r.ExitCode = &exit.Code
		if errors.Is(j.err, launcher.ErrClosed) {
			return r, j.err
		}
		return r, nil
	}
	if j.err != nil {
		r.ExitCode = nil
	}
	return r, j.err
}

// jobTable holds the background jobs.
type jobTable struct {
	mu     sync.Mutex
	lastID int
	byID   map[int]*job
	// startingCount is the number of jobs that count against maxJobs but are not yet in byID.
	startingCount int
}

// add calls start and registers its job. It does not hold t.mu meanwhile, because start may prompt the user.
func (t *jobTable) add(start func() (*job, error)) (result, error) {
	if err := t.reserveSlot(); err != nil {
		return result{}, err
	}
	j, err := start()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.startingCount--
	if err != nil {
		return result{}, err
	}
	if t.byID == nil {
		t.byID = map[int]*job{}
	}
	t.lastID++
	t.byID[t.lastID] = j
	return result{Job: t.lastID}, nil
}

func (t *jobTable) reserveSlot() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var finishedIDs []int
	for id, j := range t.byID {
		if j.isFinished() {
			finishedIDs = append(finishedIDs, id)
		}
	}
	if len(t.byID)-len(finishedIDs)+t.startingCount >= maxJobs {
		return fmt.Errorf("there are %d jobs already running; end some", maxJobs)
	}
	slices.Sort(finishedIDs)
	for _, id := range finishedIDs[:max(len(finishedIDs)-maxFinishedJobs, 0)] {
		delete(t.byID, id)
	}
	t.startingCount++
	return nil
}

// poll waits up to timeout for job id to exit, and returns its new output. A job that has exited is removed.
func (t *jobTable) poll(ctx context.Context, id int, kill bool, timeout time.Duration) (result, error) {
	t.mu.Lock()
	j := t.byID[id]
	t.mu.Unlock()
	if j == nil {
		return result{}, fmt.Errorf("there is no job %d", id)
	}
	if kill {
		j.cancel()
		<-j.done
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case <-j.done:
	case <-ctx.Done():
	}
	if !j.isFinished() {
		r := j.takeResult()
		r.Job = id
		return r, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
	return j.waitForResult()
}
