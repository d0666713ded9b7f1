package report

import (
	"io"
	"os"
	"os/exec"
	"os/signal"
)

// Pager is a program that shows text on the terminal. [IsTerminal] is true for it.
type Pager struct {
	io.WriteCloser
	cmd *exec.Cmd
}

// StartPager runs the executable at path, outside any project.
func StartPager(path string, args ...string) (*Pager, error) {
	cmd := exec.Command(path, args...)
	cmd.Dir = "/"
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Env = append([]string{"LESS=FRX"}, os.Environ()...) // the user's value wins
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	signal.Ignore(os.Interrupt) // it is meant for the pager
	return &Pager{WriteCloser: input, cmd: cmd}, nil
}

// Wait returns when the user has quit the pager.
func (p *Pager) Wait() {
	p.Close()
	_ = p.cmd.Wait() // it has reported its own error
}
