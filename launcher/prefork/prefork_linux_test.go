package prefork

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// TestMain runs a stub init process, which acts on the next byte from the control socket.
func TestMain(m *testing.M) {
	if os.Args[0] != InitProcessName {
		os.Exit(m.Run())
	}
	instruction := make([]byte, 1)
	if WaitForIDMaps() {
		_, _ = syscall.Read(ControlFD, instruction)
	}
	if instruction[0] == 'p' {
		panic(fmt.Sprintf("pid %d, uid %d", os.Getpid(), os.Geteuid()))
	}
	os.Exit(0)
}

func startStub(t *testing.T) Result {
	t.Helper()
	result := <-Start()
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	t.Cleanup(func() { syscall.Close(result.Socket) })
	return result
}

func TestWaitReportsPanicOfMappedInitProcess(t *testing.T) {
	result := startStub(t)
	_, _ = syscall.Write(result.Socket, []byte("p"))
	err := result.Wait()
	expected := fmt.Sprintf("crashed (exit status 2): panic: pid 1, uid %d\n", os.Geteuid())
	if _, isCrash := errors.AsType[*CrashError](err); !isCrash || !strings.Contains(err.Error(), expected) {
		t.Errorf("Wait = %v, expected a CrashError that contains %q", err, expected)
	}
}

func TestWaitAcceptsExitAndSIGKILL(t *testing.T) {
	StartEarly()
	exited := startStub(t)
	if earlyResult.Load() != nil {
		t.Error("Start left the early process, expected it to be taken")
	}
	_, _ = syscall.Write(exited.Socket, []byte("x"))
	killed := startStub(t)
	_ = syscall.Kill(killed.PID, syscall.SIGKILL)
	if err := errors.Join(exited.Wait(), killed.Wait()); err != nil {
		t.Errorf("Wait = %v, expected nil", err)
	}
}

func TestCrashErrorNamesSignal(t *testing.T) {
	const expected = "the sandbox's init process crashed (signal: segmentation fault)"
	if actual := (&CrashError{Status: syscall.WaitStatus(syscall.SIGSEGV)}).Error(); actual != expected {
		t.Errorf("Error = %q, expected %q", actual, expected)
	}
}

func TestFormatIDMap(t *testing.T) {
	for parentMap, expected := range map[string]string{
		"":                                 "7 7 1",
		"  0  1000  1\n  1 100000 65536\n": "0 0 1\n1 1 65536\n",
	} {
		if actual := formatIDMap(7, []byte(parentMap)); actual != expected {
			t.Errorf("formatIDMap(7, %q) = %q, expected %q", parentMap, actual, expected)
		}
	}
}
