package sigaction

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSwapReturnsPreviousAction(t *testing.T) {
	runtimeAction, err := Swap(unix.SIGUSR1, Action{})
	if err != nil || runtimeAction == (Action{}) {
		t.Fatalf("first Swap = %v, %v; expected the Go runtime's handler", runtimeAction, err)
	}
	if actual, err := Swap(unix.SIGUSR1, runtimeAction); err != nil || actual != (Action{}) {
		t.Errorf("second Swap = %v, %v; expected SIG_DFL", actual, err)
	}
	if _, err := Swap(unix.SIGKILL, Action{}); !errors.Is(err, unix.EINVAL) {
		t.Errorf("Swap(SIGKILL) = %v, expected EINVAL", err)
	}
}
