package jobcontrol

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestForwarderDeliversQueuedSignalAndSkipsIgnoredOne(t *testing.T) {
	signal.Ignore(syscall.SIGUSR1)
	forwarder := Subscribe(ListCommandSignals())
	defer forwarder.Stop()
	if !signal.Ignored(syscall.SIGUSR1) {
		t.Error("SIGUSR1 is caught, expected it to stay ignored")
	}
	if err := syscall.Kill(os.Getpid(), syscall.SIGUSR2); err != nil {
		t.Fatal(err)
	}
	delivered := make(chan syscall.Signal, signalQueueSize)
	forwarder.Start(func(sig syscall.Signal) { delivered <- sig })
	if sig := <-delivered; sig != syscall.SIGUSR2 || IsTerminalSignal(sig) {
		t.Errorf("delivered %v, expected SIGUSR2", sig)
	}
	forwarder.Stop()
}

// openPseudoTerminal returns the slave side of a new pseudoterminal.
func openPseudoTerminal(t *testing.T) *os.File {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { master.Close() })
	unlockErr := unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	number, numberErr := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	slave, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err := errors.Join(unlockErr, numberErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { slave.Close() })
	return slave
}

func TestFindTerminalPathSkipsOtherFiles(t *testing.T) {
	slave := openPseudoTerminal(t)
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	for expected, stderr := range map[string]*os.File{slave.Name(): slave, "": null} {
		fds := map[int]*os.File{0: null, 1: null, 2: stderr}
		if actual := FindTerminalPath(fds); actual != expected {
			t.Errorf("FindTerminalPath = %q, expected %q", actual, expected)
		}
		if CanOwnTerminal(fds, true) {
			t.Error("CanOwnTerminal = true with redirected streams, expected false")
		}
	}
}

const sessionLeaderVariable = "JOBCONTROL_TEST_SESSION_LEADER"

// The test executes itself again as the leader of a session with a new controlling terminal.
func TestTerminalIsReclaimedAfterForegroundGroupExits(t *testing.T) {
	if os.Getenv(sessionLeaderVariable) != "" {
		checkReclaim(t)
		return
	}
	child := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	for _, arg := range os.Args {
		if strings.HasPrefix(arg, "-test.gocoverdir=") {
			child.Args = append(child.Args, arg)
		}
	}
	child.Env = append(os.Environ(), sessionLeaderVariable+"=1")
	child.Stdin = openPseudoTerminal(t)
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("the session leader failed with %v, expected success:\n%s", err, output)
	}
}

func checkReclaim(t *testing.T) {
	t.Helper()
	terminal := OpenTerminal()
	if terminal == nil || !HasControllingTerminal() {
		t.Fatal("found no controlling terminal, expected one")
	}
	defer terminal.Close()
	if !CanOwnTerminal(map[int]*os.File{0: os.Stdin, 1: os.Stdin, 2: os.Stdin}, false) {
		t.Error("CanOwnTerminal = false for a group leader on its terminal, expected true")
	}
	job := exec.Command("sleep", "60")
	job.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Ctty: terminal.fd}
	if err := job.Start(); err != nil {
		t.Fatal(err)
	}
	terminal.Reclaim()
	if terminal.IsForeground() {
		t.Error("Reclaim took the terminal from a running job, expected no change")
	}
	_ = job.Process.Kill()
	_ = job.Wait()
	terminal.Reclaim()
	if !terminal.IsForeground() {
		t.Error("IsForeground = false after Reclaim, expected true")
	}
}
