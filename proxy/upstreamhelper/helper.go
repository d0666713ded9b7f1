// Package upstreamhelper talks to sluice-upstream, which holds the libraries that only some
// corporate networks need: a JavaScript engine, Kerberos and the credential store.
// Linked into sluice, they would slow every launch. It is not a supported API.
package upstreamhelper

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
)

// Name is the program's.
const Name = "sluice-upstream"

// Op is what a request asks for.
type Op string

// The operations.
const (
	LoadPAC   Op = "load"      // the script at Subject; the reply lists the proxies that its text names
	FindProxy Op = "find"      // for URL, by the script at Subject
	Negotiate Op = "negotiate" // a token for the proxy host Subject
	Password  Op = "password"  // of the user Subject
)

// Request is one gob value on the program's standard input. JSON would change a path that is not UTF-8.
type Request struct {
	Op      Op
	Subject string
	URL     string
	// CAs are extra root CAs, as PEM, for fetching a script.
	CAs []byte
}

// Reply is one gob value on its standard output.
type Reply struct {
	Text  string
	Error string
}

// Process is the program, started at first use and again after a failure. It ends with its input.
type Process struct {
	// FindExecutable returns its path.
	FindExecutable func(name string) (string, error)
	Env            []string

	mu      sync.Mutex
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// SendRequest sends a request and returns its answer. The program is killed if ctx ends first.
func (p *Process) SendRequest(ctx context.Context, request Request) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if p.cmd == nil {
		if err := p.start(); err != nil {
			return "", err
		}
	}
	process := p.cmd.Process
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })()
	var reply Reply
	if err := errors.Join(p.encoder.Encode(request), p.decoder.Decode(&reply)); err != nil {
		p.stop()
		return "", fmt.Errorf("%s gave no answer: %w", Name, errors.Join(ctx.Err(), err))
	}
	if reply.Error != "" {
		return "", errors.New(reply.Error)
	}
	return reply.Text, nil
}

func (p *Process) start() error {
	path, err := p.FindExecutable(Name)
	if err != nil {
		return err
	}
	cmd := exec.Command(path)
	cmd.Env = p.Env
	cmd.Dir = "/"
	p.stdin, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		p.cmd = cmd
		p.encoder = gob.NewEncoder(p.stdin)
		p.decoder = gob.NewDecoder(out)
	}
	return err
}

func (p *Process) stop() {
	if cmd := p.cmd; cmd != nil {
		p.stdin.Close()
		p.cmd = nil
		go func() { _ = cmd.Wait() }()
	}
}

// Close ends the program.
func (p *Process) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
}
