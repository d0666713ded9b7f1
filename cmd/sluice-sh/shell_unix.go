//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/launcher/shellclient"
	"github.com/sluice/sluice/policy/agent/shellpath"
)

// runShell returns the exit status for the command line args.
func runShell(args []string) (int, error) {
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return 0, err
	}
	if original := shellpath.OriginalsDir + executable; isFile(original) {
		return runReplacedShell(executable, original, args)
	}
	parsed, err := parseArguments(args)
	if err != nil {
		return 0, err
	}
	conn, err := shellclient.DialAgentChannel()
	if errors.Is(err, os.ErrNotExist) {
		conn, err = dialSession(executable, parsed)
	}
	if err != nil {
		return 0, err
	}
	return runCommand(conn, parsed.shellArgs)
}

func isFile(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// runReplacedShell acts as the shell at path, in the sandbox of an agent's own process.
func runReplacedShell(path, original string, args []string) (int, error) {
	name, isLogin := strings.CutPrefix(filepath.Base(args[0]), "-")
	isOtherApplet := filepath.Base(path) == "busybox" && !slices.Contains(shellpath.Names, name)
	if isOtherApplet || runsScriptFile(args) { // the agent's own launcher may be such a script
		return 0, syscall.Exec(original, args, os.Environ())
	}
	conn, err := shellclient.DialAgentChannel()
	if err != nil {
		return 0, err
	}
	if isLogin {
		args = slices.Concat([]string{path, "-l"}, args[1:])
	}
	return runCommand(conn, args)
}

// dialSession starts the session if it is not running. Inside a sandbox, it executes the shell instead.
func dialSession(executable string, parsed invocation) (*shellclient.Conn, error) {
	directory, err := findProjectDir(parsed)
	var target shellclient.Target
	if err == nil {
		target = shellclient.NewTarget(parsed.agentName, directory)
		if conn, err := shellclient.Dial(target); err == nil {
			return conn, nil
		}
	}
	if shellclient.IsInsideSandbox() {
		return nil, syscall.Exec(parsed.shellArgs[0], parsed.shellArgs, os.Environ())
	}
	if err != nil {
		return nil, err
	}
	program := filepath.Join(filepath.Dir(executable), "sluice")
	process, err := os.StartProcess(
		program,
		[]string{program, "session", "start", "--agent=" + target.Agent, "--", target.Name},
		&os.ProcAttr{Dir: target.Dir, Files: []*os.File{nil, nil, os.Stderr}},
	)
	if err != nil {
		return nil, fmt.Errorf("start a session: %w", err)
	}
	if state, err := process.Wait(); err != nil || !state.Success() {
		return nil, errors.Join(errors.New("the session did not start"), err)
	}
	return shellclient.Dial(target)
}

// findProjectDir prefers the agent's own directory to that of the command, which the model chooses.
func findProjectDir(parsed invocation) (string, error) {
	switch {
	case parsed.projectDir != "":
		return filepath.EvalSymlinks(parsed.projectDir)
	case parsed.agentName != "":
		return findAgentDir()
	}
	return syscall.Getwd()
}

func runCommand(conn *shellclient.Conn, args []string) (int, error) {
	status, endingSignal, err := conn.Run(args)
	// A caller can tell a signal from an exit status. Go's handlers would print a trace for the other signals.
	if slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL}, endingSignal) {
		signal.Reset(endingSignal)
		if !signal.Ignored(endingSignal) && syscall.Kill(os.Getpid(), endingSignal) == nil {
			time.Sleep(time.Second) // it is delivered on another thread
		}
	}
	return status, err
}
