package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/launcher"
)

type shellInput struct {
	Command    string  `json:"command,omitempty" jsonschema:"the shell text"`
	Dir        string  `json:"cwd,omitempty" jsonschema:"where it starts; the project by default"`
	Timeout    float64 `json:"timeout,omitempty" jsonschema:"seconds; 120 by default, and none in the background. With job, how long to wait for its end"` //nolint:lll // a struct tag cannot be wrapped
	Background bool    `json:"background,omitempty" jsonschema:"return a job number at once"`
	Job        int     `json:"job,omitempty" jsonschema:"instead of a command, return this job's new output"`
	Kill       bool    `json:"kill,omitempty" jsonschema:"with job, end it"`
	Outside    bool    `json:"outsideSandbox,omitempty" jsonschema:"ask the user to let it run without the sandbox"`
}

func (s *server) runShell(ctx context.Context, session *launcher.Session, in shellInput) (result, error) {
	timeout := time.Duration(min(max(in.Timeout, 0), 1e6) * float64(time.Second))
	args := launcher.ShellArgs(in.Command)
	configure := func(cmd *launcher.Cmd) {
		cmd.Dir = in.Dir
		cmd.Bypass = in.Outside
	}
	switch {
	case (in.Command == "") == (in.Job == 0):
		return result{}, errors.New("give either command or job")
	case in.Job != 0:
		return s.jobs.poll(ctx, in.Job, in.Kill, timeout)
	case in.Background:
		return s.jobs.add(func() (*job, error) { return startJob(s.lifetime, session, timeout, args, configure) })
	}
	j, err := startJob(ctx, session, cmp.Or(timeout, defaultTimeout), args, configure)
	if err != nil {
		return result{}, err
	}
	return j.waitForResult()
}
