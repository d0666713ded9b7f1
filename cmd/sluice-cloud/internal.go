package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/launcher/cloud/local"
	"github.com/sluice/sluice/launcher/cloud/pod"
	"github.com/sluice/sluice/launcher/cloud/supervisor"
	"github.com/sluice/sluice/policy/hostenv"
)

const (
	serveLocalCommand = "serve-local"
	// listenTimeout bounds the wait for the supervisor of a container that has just started.
	listenTimeout          = 30 * time.Second
	volumeLockPollInterval = 100 * time.Millisecond
	listenPollInterval     = 5 * time.Millisecond
)

// podPrograms are what the init container copies into the user's image.
var podPrograms = []string{"sluice", "sluice-sh", "sluice-cloud", "sluice-mcp", "sluice-upstream"}

// newInternalCommands returns the subcommands that a backend starts.
func newInternalCommands() []*cobra.Command {
	newHiddenCommand := func(name string, argCount int, run func(context.Context, []string) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Hidden: true, Args: cobra.ExactArgs(argCount),
			RunE: func(c *cobra.Command, args []string) error { return run(c.Context(), args) },
		}
	}
	return []*cobra.Command{
		newHiddenCommand(serveLocalCommand, 1, serveLocalSession),
		newHiddenCommand(pod.PrepareCommand, 0, preparePod),
		newHiddenCommand(pod.ServeCommand, 1, servePod),
		newHiddenCommand(pod.ConnectCommand, 0, connectPod),
		newHiddenCommand(supervisor.GitCredentialCommand, 1, answerGitCredential),
	}
}

func serveLocalSession(ctx context.Context, args []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	return local.New(host).Serve(ctx, args[0], report.NewShellReporter)
}

func preparePod(context.Context, []string) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range podPrograms {
		if err := copyProgram(
			filepath.Join(filepath.Dir(executable), name),
			filepath.Join(pod.ProgramDir, name),
		); err != nil {
			return err
		}
	}
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(pod.HomeDir, pod.UserID, pod.UserID)
}

func copyProgram(sourcePath, destinationPath string) error {
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := os.OpenFile(destinationPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	return errors.Join(err, destination.Close())
}

func servePod(ctx context.Context, args []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	var spec cloud.Spec
	if err := json.Unmarshal([]byte(args[0]), &spec); err != nil {
		return err
	}
	err := errors.Join(os.Setenv("HOME", pod.HomeDir), os.Setenv("PATH", pod.ProgramDir+":"+os.Getenv("PATH")))
	if err != nil {
		return err
	}
	stateDir := filepath.Join(pod.HomeDir, ".local/state/sluice/cloud")
	volumeLock, err := lockVolume(ctx, stateDir)
	if err != nil {
		return fmt.Errorf("lock the session's volume: %w", err)
	}
	defer volumeLock.Close()
	return supervisor.Serve(ctx, supervisor.Config{
		Spec: spec,
		// One level down, a project cannot take the name of a directory that programs read in the home directory.
		Root:                filepath.Join(pod.HomeDir, "work", filepath.Base(spec.Project)),
		StateDir:            stateDir,
		RuntimeDir:          pod.RuntimeDir,
		OwnsHome:            true,
		ExpectedLimitations: []launcher.LimitationCode{"no-tun-device"},
		NewReporter:         report.NewShellReporter,
	})
}

// lockVolume waits for the previous supervisor, which outlives its pod's object after `kubectl delete --force`.
func lockVolume(ctx context.Context, stateDir string) (io.Closer, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(stateDir, "volume.lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR)) // NFS needs O_RDWR
	_, err := lock.TryLockContext(ctx, volumeLockPollInterval)
	return lock, err
}

func dialPodSupervisor() (net.Conn, error) {
	for deadline := time.Now().Add(listenTimeout); ; time.Sleep(listenPollInterval) {
		conn, err := client.DialSocket(pod.RuntimeDir, supervisor.SocketName)
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// connectPod returns when either direction has ended.
func connectPod(context.Context, []string) error {
	conn, err := dialPodSupervisor()
	if err != nil {
		return err
	}
	if _, err := os.Stdout.Write([]byte{pod.ReadyByte}); err != nil {
		return err
	}
	done := make(chan error, 2)
	copyStream := func(destination io.Writer, source io.Reader) {
		_, err := io.Copy(destination, source)
		done <- err
	}
	go copyStream(conn, os.Stdin)
	go copyStream(os.Stdout, conn)
	return <-done
}

// answerGitCredential is a helper as git-credential(1) describes it. Only sluice calls it, outside the sandbox.
func answerGitCredential(_ context.Context, args []string) error {
	attributes := map[string]string{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && lines.Text() != ""; {
		name, value, _ := strings.Cut(lines.Text(), "=")
		attributes[name] = value
	}
	if args[0] != "get" || attributes["protocol"] != "https" {
		return nil
	}
	socket, err := client.DialSocket(pod.RuntimeDir, supervisor.SocketName)
	if err != nil {
		return err
	}
	conn, err := client.New(socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	answer, err := conn.GetGitCredential(attributes["host"])
	fmt.Print(answer)
	return err
}
