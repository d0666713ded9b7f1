package sandboxinit

import (
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

const (
	initProcessVariable = "SANDBOXINIT_TEST_SERVE"
	replyTimeout        = 30 * time.Second
)

// As in the real init process, no command may be started from the main thread.
func init() { runtime.LockOSThread() }

// TestMain serves requests in a re-executed test binary. m.Run then runs no test, and writes the coverage data.
func TestMain(m *testing.M) {
	if os.Getenv(initProcessVariable) != "" {
		serveRequests(func() {})
	}
	os.Exit(m.Run())
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testSandbox is the supervisor's side of an init process.
type testSandbox struct {
	t    *testing.T
	conn *ipc.Conn[ipc.Request, ipc.Reply]
	// directory is the working directory of commands, and the only writable one.
	directory string
}

func newTestSandbox(t *testing.T, conn *ipc.Conn[ipc.Request, ipc.Reply]) *testSandbox {
	t.Helper()
	watchdog := time.AfterFunc(replyTimeout, func() { conn.Close() })
	t.Cleanup(func() {
		watchdog.Stop()
		conn.Close()
	})
	s := &testSandbox{t: t, conn: conn}
	greeting := s.receive(ipc.Listening)
	if greeting.Failure != nil || len(greeting.Roles) == 0 {
		t.Fatalf("greeting = %+v, expected sockets and no failure", greeting)
	}
	return s
}

// startSandbox re-executes the test binary as an init process, and disconnects from it when the test ends.
func startSandbox(t *testing.T) *testSandbox {
	t.Helper()
	directory, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	requireNoError(t, err)
	childSocket := os.NewFile(uintptr(sockets[1]), "control socket")
	defer childSocket.Close()
	cmd := exec.Command(
		"/proc/self/exe",
		"-test.run=^$",
		"-test.gocoverdir="+flag.Lookup("test.gocoverdir").Value.String(),
	)
	if testing.CoverMode() == "" {
		cmd.Args = cmd.Args[:2]
	}
	var output strings.Builder
	cmd.Stderr = &output
	cmd.Env = []string{initProcessVariable + "=1"}
	cmd.ExtraFiles = []*os.File{childSocket}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	requireNoError(t, cmd.Start())
	t.Cleanup(func() {
		if err := cmd.Wait(); err != nil {
			t.Errorf("init process: %v, expected exit status 0\n%s", err, &output)
		}
	})
	conn, err := ipc.NewConn[ipc.Request, ipc.Reply](sockets[0])
	requireNoError(t, err)
	s := newTestSandbox(t, conn)
	s.directory = directory
	s.call(ipc.Request{ReleasePackets: true}) // lets commands start without a network
	return s
}

func (s *testSandbox) send(request ipc.Request, fds ...int) {
	s.t.Helper()
	requireNoError(s.t, s.conn.Send(request, fds...))
}

// receive returns the next reply of the given kind, and discards earlier ones.
func (s *testSandbox) receive(kind ipc.Kind) ipc.Reply {
	s.t.Helper()
	for {
		reply, fds, err := s.conn.Receive()
		requireNoError(s.t, err)
		ipc.CloseAll(fds)
		if reply.Kind == kind {
			return reply
		}
	}
}

func (s *testSandbox) call(request ipc.Request, fds ...int) ipc.Reply {
	s.t.Helper()
	s.send(request, fds...)
	return s.receive(ipc.Done)
}

// newSpawn describes a command that sees the system directories read-only, and s.directory.
func (s *testSandbox) newSpawn(args ...string) *ipc.Spawn {
	steps := []mount.Step{{Op: mount.Empty, Path: "/"}}
	for _, path := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if source, err := filepath.EvalSymlinks(path); err == nil {
			steps = append(steps, mount.Step{Path: path, Source: source, ReadOnly: true, Create: true})
		}
	}
	steps = append(steps,
		mount.Step{Op: mount.Processes, Path: "/proc", Create: true},
		mount.Step{Path: "/dev/null", Source: "/dev/null", Devices: true, Create: true},
		mount.Step{Path: "/work", Source: s.directory, Create: true},
	)
	return &ipc.Spawn{Args: args, Dir: "/work", FDs: []int{0, 1, 2}, Plan: mount.Plan{Steps: steps}}
}

const commandID = 1

// spawn starts a command, and returns the failure of its start. A nil stdin selects the null device.
func (s *testSandbox) spawn(spec *ipc.Spawn, stdin, output *os.File) *ipc.Failure {
	s.t.Helper()
	if stdin == nil {
		stdin = openFile(s.t, os.DevNull, os.O_RDONLY)
	}
	startSignal, writer := openPipe(s.t)
	_, err := writer.Write([]byte{0})
	requireNoError(s.t, err)
	fds := []int{int(stdin.Fd()), int(output.Fd()), int(output.Fd()), int(startSignal.Fd())}
	return s.call(ipc.Request{ID: commandID, Spawn: spec}, fds...).Failure
}

// startScript starts a shell script, and returns the read end of its output.
func (s *testSandbox) startScript(script string, stdin *os.File) *os.File {
	s.t.Helper()
	reader, writer := openPipe(s.t)
	defer writer.Close()
	if failure := s.spawn(s.newSpawn("sh", "-c", script), stdin, writer); failure != nil {
		s.t.Fatalf("start %q: %v", script, failure)
	}
	return reader
}

func openFile(t *testing.T, path string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, flags, 0o600)
	requireNoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func openPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	requireNoError(t, err)
	t.Cleanup(func() {
		reader.Close()
		writer.Close()
	})
	return reader, writer
}

func checkContent(t *testing.T, reader io.Reader, expected string) {
	t.Helper()
	actual, err := io.ReadAll(reader)
	if err != nil || string(actual) != expected {
		t.Errorf("content = %q, %v; expected %q", actual, err, expected)
	}
}
