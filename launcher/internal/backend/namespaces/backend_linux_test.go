package namespaces

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/prefork"
	"github.com/sluice/sluice/netns"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/proxy"
)

// testSandbox is a real sandbox with a fixed policy.
type testSandbox struct {
	*Backend
	t         *testing.T
	decisions chan proxy.Event
}

func newTestSandbox(t *testing.T, options policy.Options, singleCommand bool) *testSandbox {
	t.Helper()
	p, err := policy.Load(options)
	backendtest.RequireNoError(t, err)
	s := &testSandbox{t: t, decisions: make(chan proxy.Event, 100)}
	config := backendtest.NewConfig(t, p)
	config.SingleCommand = singleCommand
	proxyConfig := config.NewProxyConfig()
	proxyConfig.OnEvent = func(decision proxy.Event) { s.decisions <- decision }
	config.NewProxyConfig = func() proxy.Config { return proxyConfig }
	s.Backend = New(config)
	t.Cleanup(func() { backendtest.RequireNoError(t, s.Close(context.Background(), backend.InterruptGrace)) })
	return s
}

func (s *testSandbox) newSpec(script string) *backend.Spec {
	s.t.Helper()
	spec := &backend.Spec{Args: []string{"bash", "-c", script}, Policy: s.config.GetPolicy(), OnReleased: func() {}}
	var err error
	spec.Files, err = spec.Policy.Resolve(policy.Command{Args: spec.Args})
	backendtest.RequireNoError(s.t, err)
	return spec
}

func (s *testSandbox) checkOutput(spec *backend.Spec, expected string) {
	s.t.Helper()
	if output, _, err := backendtest.RunCommand(s.t, s.Backend, spec); output != expected || err != nil {
		s.t.Errorf("%q: got %q, %v; expected %q", spec.Args, output, err, expected)
	}
}

func (s *testSandbox) startScript(script string) backend.Process {
	s.t.Helper()
	var streams backend.Streams
	defer streams.CloseChildFiles()
	spec := s.newSpec(script)
	var err error
	spec.FDs, err = streams.Open(nil, nil, nil)
	backendtest.RequireNoError(s.t, err)
	process, err := s.Start(s.t.Context(), spec)
	backendtest.RequireNoError(s.t, err)
	return process
}

func (s *testSandbox) waitForDenial(port uint16) {
	s.t.Helper()
	for {
		select {
		case decision := <-s.decisions:
			if decision.Denied() && decision.Destination.Port == port {
				return
			}
		case <-time.After(time.Minute):
			s.t.Fatalf("got no event, expected a denial of port %d", port)
		}
	}
}

func listenOnHost(t *testing.T) (port uint16) {
	t.Helper()
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func TestOnlyAllowedHostPortIsForwarded(t *testing.T) {
	allowedPort := listenOnHost(t)
	deniedPort := listenOnHost(t)
	options := backendtest.NewOptions(t)
	options.AllowLocal = []string{fmt.Sprintf("localhost:%d", allowedPort)}
	s := newTestSandbox(t, options, false)
	const script = "if (: </dev/tcp/127.0.0.1/%d) 2>/dev/null; then echo open; else echo closed; fi"
	s.checkOutput(s.newSpec(fmt.Sprintf(script, allowedPort)), "open\n")
	s.checkOutput(s.newSpec(fmt.Sprintf(script, deniedPort)), "closed\n")
	s.waitForDenial(deniedPort)

	s.network.ports.handleSocketCall(netip.AddrPortFrom(netip.IPv4Unspecified(), allowedPort), true)
	if s.DialLoopback(allowedPort) != nil {
		t.Error("the port is forwarded after a bind, expected no listener")
	}
	s.network.ports.startPolling()
	for port, expected := range map[uint16]bool{allowedPort: true, deniedPort: false, nssetup.ProxyPort: false} {
		conn := s.DialLoopback(port)
		if conn != nil {
			conn.Close()
		}
		if (conn != nil) != expected {
			t.Errorf("port %d is reachable = %t with polling, expected %t", port, conn != nil, expected)
		}
	}
}

func TestTraceReportsOnlyDeniedAccesses(t *testing.T) {
	options := backendtest.NewOptions(t)
	options.Deny = []string{"secret"}
	secretPath := filepath.Join(options.Dir, "secret")
	backendtest.RequireNoError(t, os.WriteFile(secretPath, []byte("secret"), 0o600))
	s := newTestSandbox(t, options, false)
	spec := s.newSpec("echo public >public; cat public secret secret")
	spec.Trace = true
	deniedPaths := make(chan string, 100)
	spec.OnFileDenial = func(denial pathrule.Denial) {
		if filepath.Dir(denial.Path) == options.Dir {
			deniedPaths <- denial.Path
		}
	}
	s.checkOutput(spec, "public\n")
	if count := len(deniedPaths); count != 1 || <-deniedPaths != secretPath {
		t.Errorf("got %d denials in the project, expected one of %s", count, secretPath)
	}
}

func TestVerifiedHelpersMakeSingleCommandSetupLazy(t *testing.T) {
	options := backendtest.NewOptions(t)
	for _, isVerified := range []bool{false, true} {
		s := newTestSandbox(t, options, true)
		s.checkOutput(s.newSpec("echo ran"), "ran\n")
		helpers := s.network.namespace.Helpers
		expected := isVerified && helpers.RestorePath4 != "" && helpers.TunErr == nil
		if s.network.isLazy != expected {
			t.Errorf("isLazy = %t with verified helpers = %t, expected %t", s.network.isLazy, isVerified, expected)
		}
	}
}

func TestProtectFileAndSignalsReachRunningCommand(t *testing.T) {
	options := backendtest.NewOptions(t)
	path := filepath.Join(options.Dir, "protected")
	backendtest.RequireNoError(t, os.WriteFile(path, nil, 0o600))
	s := newTestSandbox(t, options, false)
	writer := s.startScript("until test -e start; do sleep 0.01; done; echo >control || exit 2; echo >protected || exit 3")
	backendtest.RequireNoError(t, s.ProtectFile(path))
	backendtest.RequireNoError(t, os.WriteFile(filepath.Join(options.Dir, "start"), nil, 0o600))
	if status, err := writer.Wait(); status.ExitStatus() != 3 || err != nil {
		t.Errorf("got status %d, %v; expected 3 for the protected file", status.ExitStatus(), err)
	}
	sleeper := s.startScript("exec sleep 60")
	s.SignalAll(syscall.SIGTERM)
	if status, err := sleeper.Wait(); status.Signal() != syscall.SIGTERM || err != nil {
		t.Errorf("got signal %v, %v; expected SIGTERM", status.Signal(), err)
	}
}

func TestMissingProgramIsAnExecError(t *testing.T) {
	s := newTestSandbox(t, backendtest.NewOptions(t), false)
	spec := s.newSpec("")
	spec.Args = []string{"no-such-program"}
	_, _, err := backendtest.RunCommand(t, s.Backend, spec)
	if execErr, ok := errors.AsType[*backend.ExecError](err); !ok || !execErr.NotFound {
		t.Errorf("got %v, expected an ExecError with NotFound", err)
	}
	s.checkOutput(s.newSpec("echo ran"), "ran\n")
}

func TestKilledInitClosesTheSandbox(t *testing.T) {
	s := newTestSandbox(t, backendtest.NewOptions(t), false)
	process := s.startScript("exec sleep 60")
	s.init.kill()
	status, waitErr := process.Wait()
	_, laterErr := s.ReadFirewallStatus()
	if status.Signal() != syscall.SIGKILL || !errors.Is(waitErr, backend.ErrClosed) ||
		!errors.Is(laterErr, backend.ErrClosed) {
		t.Errorf("got %v, %v and later %v; expected SIGKILL and ErrClosed twice", status.Signal(), waitErr, laterErr)
	}
}

func TestCrashOfInitIsReturnedWithItsOutput(t *testing.T) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	backendtest.RequireNoError(t, err)
	var stderrPipe [2]int
	backendtest.RequireNoError(t, unix.Pipe2(stderrPipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK))
	stubArgs := []string{"sh", "-c", "head -c 1 >/dev/null; echo panic: stub >&2; exit 2"}
	stubFiles := []uintptr{uintptr(sockets[1]), uintptr(stderrPipe[1]), uintptr(stderrPipe[1])}
	pid, err := syscall.ForkExec("/bin/sh", stubArgs, &syscall.ProcAttr{Files: stubFiles})
	backendtest.RequireNoError(t, err)
	ipc.CloseAll([]int{sockets[1], stderrPipe[1]})
	client, err := newInitClient(prefork.Result{PID: pid, Socket: sockets[0], Stderr: stderrPipe[0]})
	backendtest.RequireNoError(t, err)
	for range 2 {
		_, err := client.roundTrip(ipc.Request{Listeners: true})
		if !errors.Is(err, backend.ErrClosed) || !strings.Contains(err.Error(), "panic: stub") {
			t.Errorf("got %v, expected ErrClosed with the output of the stub", err)
		}
	}
}

func TestSetupErrorIsUnavailableOnlyIfPermanent(t *testing.T) {
	for errno, expected := range map[unix.Errno]bool{unix.EPERM: true, unix.EMFILE: false} {
		_, err := newInitClient(prefork.Result{Err: errno})
		if errors.Is(err, backend.ErrUnavailable) != expected || !errors.Is(err, errno) {
			t.Errorf("got %v for %v, expected ErrUnavailable = %t", err, errno, expected)
		}
	}
}

func TestEachMissingHelperIsALimitation(t *testing.T) {
	var codes []backend.LimitationCode
	for _, limitation := range listHelperLimitations(netns.Helpers{RestorePath4: "/sbin/iptables-restore"}) {
		codes = append(codes, limitation.Code)
	}
	if expected := []backend.LimitationCode{"no-slirp4netns", "no-ip6tables"}; !slices.Equal(codes, expected) {
		t.Errorf("codes = %q, expected %q", codes, expected)
	}
}
