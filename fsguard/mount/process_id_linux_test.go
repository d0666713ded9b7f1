package mount

import (
	"fmt"
	"testing"
)

func TestParseProcessStatus(t *testing.T) {
	const format = "42 (a) Z (b) %s 1 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 %d 0 9001 0 0\n"
	for _, test := range []struct {
		state       string
		threadCount int
		expected    processState
	}{
		{"S", 5, processRunning},
		{"T", 5, processStopped},
		{"Z", 2, processRunning},
		{"Z", 1, processExited},
	} {
		status, err := parseProcessStatus(fmt.Sprintf(format, test.state, test.threadCount))
		expected := processStatus{id: processID{pid: 42, startTime: "9001"}, state: test.expected}
		if err != nil || status != expected {
			t.Errorf("state %s with %d threads: got %+v, %v; expected %+v",
				test.state, test.threadCount, status, err, expected)
		}
	}
	if _, err := parseProcessStatus("42 (a) S 1"); err == nil {
		t.Error("a truncated status was accepted")
	}
}

func TestReusedPIDCountsAsExited(t *testing.T) {
	self, err := readOwnProcessID()
	if err != nil {
		t.Fatal(err)
	}
	parsed, ok := parseProcessID(self.String())
	if !ok || parsed.readState() != processRunning {
		t.Errorf("process %s is not reported as running", self)
	}
	earlier := processID{pid: self.pid, startTime: self.startTime + "0"}
	if earlier.readState() != processExited {
		t.Errorf("process %s is not reported as exited", earlier)
	}
}
