package sandboxinit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/prefork"
	"github.com/sluice/sluice/netns/nssetup"
)

func TestCommandRunsWithoutPrivileges(t *testing.T) {
	s := startSandbox(t)
	output := s.startScript(`grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status; exit 3`, nil)
	reply := s.receive(ipc.StatusChanged)
	if reply.Status.ExitStatus() != 3 || !reply.Idle || reply.Order != 1 {
		t.Errorf("reply = %+v, expected exit status 3, Idle and Order 1", reply)
	}
	checkContent(t, output, "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n")
}

func TestSpawnFailuresAreTypedAndKeepSandboxUsable(t *testing.T) {
	s := startSandbox(t)
	requireNoError(t, os.WriteFile(s.directory+"/data", nil, 0o600))
	requireNoError(t, os.WriteFile(s.directory+"/no-shebang", []byte("exit 7\n"), 0o700))
	output := openFile(t, os.DevNull, os.O_WRONLY)
	missingDir := s.newSpawn("true")
	missingDir.Dir = "/missing"
	noDescriptors := s.newSpawn("true")
	noDescriptors.FDs = nil
	cases := []struct {
		spec     *ipc.Spawn
		expected ipc.Failure
	}{
		{s.newSpawn(), ipc.Failure{Stage: ipc.StageValidate}},
		{noDescriptors, ipc.Failure{Stage: ipc.StageValidate}},
		{missingDir, ipc.Failure{Stage: ipc.StageMount, Errno: unix.ENOENT}},
		{s.newSpawn("missing"), ipc.Failure{Stage: ipc.StageExec, Cause: ipc.CauseNotFound, Errno: unix.ENOENT}},
		{s.newSpawn("./data"), ipc.Failure{Stage: ipc.StageExec, Cause: ipc.CauseNotExecutable, Errno: unix.EACCES}},
	}
	for _, c := range cases {
		actual := s.spawn(c.spec, nil, output)
		if actual == nil {
			t.Fatalf("spawn %q succeeded, expected %#v", c.spec.Args, c.expected)
		}
		c.expected.Text = actual.Text
		if *actual != c.expected {
			t.Errorf("spawn %q = %#v, expected %#v", c.spec.Args, *actual, c.expected)
		}
	}
	if failure := s.spawn(s.newSpawn("./no-shebang"), nil, output); failure != nil {
		t.Fatalf("spawn after the failures: %v", failure)
	}
	if actual := s.receive(ipc.StatusChanged).Status.ExitStatus(); actual != 7 {
		t.Errorf("exit status = %d, expected 7", actual)
	}
}

func TestEncodeErrorSelectsStageAndCause(t *testing.T) {
	for err, expected := range map[error]ipc.Failure{
		mount.ErrProcDenied:  {Stage: ipc.StageMountProc, Cause: ipc.CauseUnsupported},
		mount.ErrUnsupported: {Stage: ipc.StageMount, Cause: ipc.CauseUnsupported},
		nssetup.ErrFirewall:  {Stage: ipc.StageFirewall},
		nssetup.ErrSlirp:     {Stage: ipc.StageSlirp},
		io.EOF:               {Stage: ipc.StageMount},
	} {
		wrapped := fmt.Errorf("%w: %w", unix.EPERM, err)
		expected.Text = wrapped.Error()
		expected.Errno = unix.EPERM
		if actual := encodeError(ipc.StageMount, wrapped); *actual != expected {
			t.Errorf("encodeError(%v) = %#v, expected %#v", wrapped, *actual, expected)
		}
	}
}

func TestPanicReachesSupervisor(t *testing.T) {
	started := <-prefork.Start()
	requireNoError(t, started.Err)
	conn, err := ipc.NewConn[ipc.Request, ipc.Reply](started.Socket)
	requireNoError(t, err)
	// The supervisor relays only standard signals. This number is out of the range of signalTimestamps.
	newTestSandbox(t, conn).send(ipc.Request{Signal: &ipc.Signal{Number: 1000, Relayed: true}})
	err = started.Wait()
	_, isCrash := errors.AsType[*prefork.CrashError](err)
	if !isCrash || !strings.Contains(err.Error(), "panic: ") || !strings.Contains(err.Error(), "signalCommand") {
		t.Errorf("Wait = %v, expected a CrashError with the panic message and the stack trace", err)
	}
}

func TestInputFileIsReadOnlyAndSharesOffset(t *testing.T) {
	s := startSandbox(t)
	path := filepath.Join(t.TempDir(), "input")
	requireNoError(t, os.WriteFile(path, []byte("first\nsecond\n"), 0o600))
	stdin := openFile(t, path, os.O_RDONLY)
	output := s.startScript(`exec 2>/dev/null; read line; echo $line; echo x >>/proc/self/fd/0 || echo denied`, stdin)
	s.receive(ipc.StatusChanged)
	checkContent(t, output, "first\ndenied\n")
	checkContent(t, stdin, "second\n")
}

func TestOutputFileWithContentIsRelayed(t *testing.T) {
	s := startSandbox(t)
	path := filepath.Join(t.TempDir(), "log")
	requireNoError(t, os.WriteFile(path, []byte("old\n"), 0o600))
	spec := s.newSpawn("sh", "-c", `echo out; echo err >&2; test -p /proc/self/fd/1 && echo pipe`)
	if failure := s.spawn(spec, nil, openFile(t, path, os.O_WRONLY|os.O_APPEND)); failure != nil {
		t.Fatal(failure)
	}
	s.receive(ipc.StatusChanged)
	checkContent(t, openFile(t, path, os.O_RDONLY), "old\nout\nerr\npipe\n")
}

func TestSignalReachesCommand(t *testing.T) {
	s := startSandbox(t)
	for _, sig := range []ipc.Signal{{Number: unix.SIGTERM, Relayed: true}, {Number: unix.SIGKILL, Group: true}} {
		s.startScript("exec sleep 60", nil)
		s.send(ipc.Request{ID: commandID, Signal: &sig})
		if actual := s.receive(ipc.StatusChanged).Status.Signal(); actual != sig.Number {
			t.Errorf("terminating signal = %v, expected %v", actual, sig.Number)
		}
	}
}

func TestFilterWaitWaitsForPipeReaders(t *testing.T) {
	s := startSandbox(t)
	s.startScript(`echo x | { exec 3<&0; { sleep 0.1; cat >result; } <&3 & }`, nil)
	session := s.receive(ipc.StatusChanged).PID
	grace := ipc.Grace{Timeout: replyTimeout, IdleTimeout: replyTimeout, DaemonIdleTimeout: replyTimeout}
	s.call(ipc.Request{FilterWait: &ipc.FilterWait{Session: session, Grace: grace}})
	checkContent(t, openFile(t, s.directory+"/result", os.O_RDONLY), "x\n")
}

func TestCloseKillsDaemonThatIgnoresSIGTERM(t *testing.T) {
	s := startSandbox(t)
	output := s.startScript(`trap '' TERM; setsid sh -c 'exec sleep 60 >/dev/null 2>&1' &`, nil)
	s.receive(ipc.StatusChanged)
	checkContent(t, output, "")
	grace := ipc.Grace{Timeout: time.Hour, IdleTimeout: time.Hour, DaemonIdleTimeout: 50 * time.Millisecond}
	terminated := s.call(ipc.Request{Close: &grace}).Terminated
	if len(terminated) != 1 || terminated[0].Name != "sleep" || !terminated[0].Killed {
		t.Errorf("Terminated = %+v, expected one killed sleep", terminated)
	}
}

func TestLoopbackListenerIsListed(t *testing.T) {
	const port = 8123
	s := startSandbox(t)
	if ports := s.call(ipc.Request{Listeners: true}).Ports; slices.Contains(ports, port) {
		t.Errorf("ports before Listen = %v, expected no %d", ports, port)
	}
	s.send(ipc.Request{Listen: port})
	_, fds, err := s.conn.Receive()
	requireNoError(t, err)
	defer ipc.CloseAll(fds)
	s.receive(ipc.Done)
	if ports := s.call(ipc.Request{Listeners: true}).Ports; !slices.Contains(ports, port) {
		t.Errorf("ports after Listen = %v, expected %d", ports, port)
	}
}

func TestNetworkRequestWithoutSupervisorNamespaceFails(t *testing.T) {
	s := startSandbox(t)
	failure := s.call(ipc.Request{Network: &nssetup.Config{}}).Failure
	if failure == nil || failure.Stage != ipc.StageNetwork {
		t.Errorf("failure = %#v, expected StageNetwork", failure)
	}
	reply := s.call(ipc.Request{FirewallStatus: true})
	if reply.Failure != nil || reply.Firewall != (nssetup.FirewallStatus{}) {
		t.Errorf("reply = %+v, expected an empty firewall status", reply)
	}
}
