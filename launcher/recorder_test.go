package launcher

import (
	"testing"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/proxy"
)

func TestSharedEventHasTheIDOfTheOnlyConfinedCommand(t *testing.T) {
	var latest Event
	r := newRecorder(Config{OnEvent: func(e Event) { latest = e }})
	r.openLog(t.TempDir())
	defer r.log.Flush()
	checkSource := func(expected eventSource) {
		t.Helper()
		r.recordSandboxConnection(proxy.Event{})
		if actual := (eventSource{latest.CommandID, latest.Command}); actual != expected {
			t.Errorf("source = %+v, expected %+v", actual, expected)
		}
	}
	first := &subscriber{programs: "npm", onEvent: func(Event) {}}
	second := &subscriber{programs: "curl", onEvent: func(Event) {}}
	r.subscribe(first)
	r.subscribe(second)
	r.setConfined(first, true)
	checkSource(eventSource{1, "npm"})
	r.setConfined(second, true)
	checkSource(eventSource{0, "curl or npm"})
	r.unsubscribe(first)
	checkSource(eventSource{2, "curl"})
	r.unsubscribe(second)
	checkSource(eventSource{0, "curl"})
}

func TestDescribeTerminatedGroupsByNameAndSignal(t *testing.T) {
	actual := describeTerminated([]ipc.Process{{Name: "node"}, {Name: "java", Killed: true}, {Name: "node"}})
	expected := "ended processes that were still running: node (2) with SIGTERM; java with SIGKILL"
	if actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
