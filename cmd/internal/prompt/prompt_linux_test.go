package prompt

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"github.com/creack/pty"
)

func openTestTerminal(t *testing.T) (terminal *Terminal, controller *os.File) {
	t.Helper()
	controller, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		device.Close()
		controller.Close()
	})
	return OpenTerminal(device, device), controller
}

func TestConfirmDiscardsPendingInput(t *testing.T) {
	for _, testCase := range []struct {
		pending  string
		answer   string
		expected bool
	}{{"y\n", "n\n", false}, {"n\n", " YES\n", true}} {
		terminal, controller := openTestTerminal(t)
		terminal.isForeground = func(int) bool { return true }
		screen := bufio.NewReader(controller)
		fmt.Fprint(controller, testCase.pending)
		_, _ = screen.ReadString('\n') // the echo shows that the input is queued
		go func() {
			_, _ = screen.ReadString(']')
			fmt.Fprint(controller, testCase.answer)
		}()
		if actual := terminal.Confirm("Save?"); actual != testCase.expected {
			t.Errorf("Confirm with the answer %q = %t, expected %t", testCase.answer, actual, testCase.expected)
		}
	}
}

func TestAskReturnsImmediatelyIfUserCannotAnswer(t *testing.T) {
	backgroundTerminal, _ := openTestTerminal(t) // it is not the controlling terminal
	for name, terminal := range map[string]*Terminal{"background": backgroundTerminal, "absent": OpenTerminal(nil, nil)} {
		if answer := terminal.Ask("Save?"); answer != "" {
			t.Errorf("%s terminal: answer %q, expected none", name, answer)
		}
	}
}
