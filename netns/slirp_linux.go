package netns

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/nssetup"
)

// maxStderrBytes is how much of slirp4netns's standard error is kept for an error message.
const maxStderrBytes = 4096

// slirpProcess is a running slirp4netns. It exits when exitPipe closes, so it cannot outlive the supervisor.
type slirpProcess struct {
	pid      int
	exitPipe *os.File
	stderr   chan string // receives one value, at end of file
}

type pipe struct{ reader, writer *os.File }

// startSlirp starts the slirp4netns at path for the network namespace of process pid, and returns its --ready-fd pipe.
func startSlirp(path string, version slirpVersion, pid int, layout Layout) (_ *slirpProcess, _ *os.File, err error) {
	var ready, stderr, exit pipe
	defer func() {
		closeFiles(ready.writer, stderr.writer, exit.reader)
		if err != nil {
			closeFiles(ready.reader, stderr.reader, exit.writer)
		}
	}()
	for _, ends := range []*pipe{&ready, &stderr, &exit} {
		ends.reader, ends.writer, err = os.Pipe()
		if err != nil {
			return nil, nil, err
		}
	}

	args := []string{
		"--disable-host-loopback", "--enable-sandbox", "--enable-seccomp",
		"--mtu=" + strconv.Itoa(nssetup.MTU), "--cidr=" + layout.Subnet.String(), "--ready-fd=3", "--exit-fd=4",
	}
	// Without this option, the firewall alone blocks the built-in DNS forwarder: it redirects port 53,
	// and rejects the ranges in which slirp4netns answers.
	if !version.isBefore(disableDNSVersion) {
		args = append(args, "--disable-dns")
	}
	if layout.IPv6 {
		args = append(args, "--enable-ipv6")
	}
	cmd := exec.Command(path, append(args, strconv.Itoa(pid), nssetup.TapDevice)...)
	cmd.Env = []string{}
	cmd.Dir = "/"
	cmd.Stderr = stderr.writer
	cmd.ExtraFiles = []*os.File{ready.writer, exit.reader}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it does not receive the terminal's SIGINT
	if isRootMapped(pid) {
		err = cmd.Start()
	} else {
		err = startWithSetIDFilter(cmd)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("start slirp4netns: %w", err)
	}
	process := &slirpProcess{pid: cmd.Process.Pid, exitPipe: exit.writer, stderr: make(chan string, 1)}
	go func() {
		defer stderr.reader.Close()
		text, _ := io.ReadAll(io.LimitReader(stderr.reader, maxStderrBytes))
		_, _ = io.Copy(io.Discard, stderr.reader)
		process.stderr <- string(text)
		_ = cmd.Wait()
	}()
	return process, ready.reader, nil
}

// closeFiles accepts nil files.
func closeFiles(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (p *slirpProcess) stop() { p.exitPipe.Close() }

func (p *slirpProcess) killAndReadStderr() string {
	_ = unix.Kill(-p.pid, unix.SIGKILL) // it may have exited
	var lines []string
	for line := range strings.Lines(<-p.stderr) {
		if !strings.HasPrefix(line, "WARNING: Support for") { // printed for each experimental flag
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "; ")
}
