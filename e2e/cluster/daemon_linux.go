package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netns"

	"github.com/sluice/sluice/e2e/lab"
)

// daemon is a process that runs until it is killed.
type daemon struct {
	name    string
	process *os.Process
	exited  chan struct{}
	killed  bool
}

// startDaemon starts cmd in a network namespace, and appends its output to logs/NAME.log.
func (c *Cluster) startDaemon(name string, network netns.NsHandle, cmd *exec.Cmd) (*daemon, error) {
	cmd.Dir = c.Dir
	err := lab.RunInNamespace(network, func() error { return startWithLog(cmd, c.Dir, name) })
	if err != nil {
		return nil, err
	}
	d := &daemon{name: name, process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log has the cause
		close(d.exited)
	}()
	c.daemons = append(c.daemons, d)
	return d, nil
}

func startWithLog(cmd *exec.Cmd, clusterDir, name string) error {
	log, err := os.OpenFile(filepath.Join(clusterDir, "logs", name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", name, err)
	}
	return nil
}

func (d *daemon) kill() {
	d.killed = true
	_ = d.process.Kill() // it may have exited
	<-d.exited
}

func (d *daemon) hasCrashed() bool {
	select {
	case <-d.exited:
		return !d.killed
	default:
		return false
	}
}

// readLogTails returns the last lines of each component's log.
func (c *Cluster) readLogTails() string {
	const lineCount = 6
	var text strings.Builder
	paths, _ := filepath.Glob(filepath.Join(c.Dir, "logs", "*.log"))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		lines := strings.Split(strings.TrimSpace(string(content)), "\n")
		for _, line := range lines[max(len(lines)-lineCount, 0):] {
			fmt.Fprintf(&text, "%s: %.400s\n", filepath.Base(path), line)
		}
	}
	return text.String()
}
