package launcher

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/sluice/sluice/launcher/control"
	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

func TestLibrarySessionIsListedWithItsRequestUntilClose(t *testing.T) {
	release := make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "started\n")
		w.(http.Flusher).Flush()
		<-release
	}))
	defer origin.Close()
	address := origin.Listener.Addr().String()
	session, _ := openTestSession(t, Config{Name: "library", Options: policy.Options{AllowLocal: []string{address}}})
	stateDir := session.Policy().Host.StateDir()
	reader, writer := io.Pipe()
	cmd := session.Command(t.Context(), "curl", "-sSN", "--noproxy", "", origin.URL)
	cmd.Stdout = writer
	requireNoError(t, cmd.Start())
	_, _ = bufio.NewReader(reader).ReadString('\n')

	statuses, failures := control.List(stateDir)
	close(release)
	requireNoError(t, cmd.Wait())
	if len(statuses) != 1 || len(failures) != 0 {
		t.Fatalf("statuses %v, failures %v; expected one status", statuses, failures)
	}
	status := statuses[0]
	if status.Name != "library" || fmt.Sprint(status.Commands) != "[{1 curl}]" ||
		fmt.Sprint(status.Connections) != "[{http "+address+" 1}]" {
		t.Errorf("status = %+v, expected the name, the command and its request", status)
	}
	requireNoError(t, session.Close())
	if connections := session.sandbox.ReadActivity().Connections; len(connections) != 0 {
		t.Errorf("connections after Close = %v, expected none", connections)
	}
	if statuses, _ := control.List(stateDir); len(statuses) != 0 {
		t.Errorf("statuses after Close = %v, expected none", statuses)
	}
}

func TestRecentDenialsAreDistinctAndBounded(t *testing.T) {
	var denials recentDenials
	for index := range maxRecentDenials + 1 {
		denials.addEvent(event.New(File, strconv.Itoa(index), settings.Verdict{}))
	}
	denials.addEvent(event.New(File, "1", settings.Verdict{}))
	denials.addEvent(event.New(File, "allowed", settings.Verdict{Allowed: true}))
	events := denials.listEvents()
	last := events[len(events)-1]
	if len(events) != maxRecentDenials || events[0].Path != "2" || last.Path != "1" || last.Count != 2 {
		t.Errorf("events = %+v, expected the paths 2 to 10, and then 1 with the count 2", events)
	}
}

func TestGroupProcessesOmitsArguments(t *testing.T) {
	groups := groupProcesses([]ipc.Process{
		{Name: "sh", MemoryBytes: 3}, {Name: "npm exec token", MemoryBytes: 2}, {Name: "npm", MemoryBytes: 2},
	})
	const expected = "[{npm 2 4} {sh 1 3}]"
	if actual := fmt.Sprint(groups); actual != expected {
		t.Errorf("groups = %s, expected %s", actual, expected)
	}
}
