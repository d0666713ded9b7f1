package event

import (
	"context"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/proxy"
)

func newTestWriter(t *testing.T) (writer *Writer, stateDir string) {
	t.Helper()
	stateDir = t.TempDir()
	return NewWriter(stateDir, func(err error) { t.Errorf("got log error %v, expected none", err) }), stateDir
}

func readAllEvents(t *testing.T, stateDir string) (events []Event) {
	t.Helper()
	if err := ReadLog(t.Context(), stateDir, func(e Event) { events = append(events, e) }, nil); err != nil {
		t.Fatal(err)
	}
	return events
}

func TestWriterMergesEquivalentEventsOfOneCommand(t *testing.T) {
	writer, stateDir := newTestWriter(t)
	for _, commandID := range []int{1, 1, 2} {
		writer.Add(Event{CommandID: commandID, Sent: 5})
	}
	writer.Flush()
	events := readAllEvents(t, stateDir)
	if len(events) != 2 || events[0].Count != 2 || events[0].Sent != 10 || events[1].CommandID != 2 {
		t.Errorf("got %+v, expected a merged record of command 1 and a record of command 2", events)
	}
}

func TestWriterReportsOverflow(t *testing.T) {
	stateDir := t.TempDir()
	var reported error
	writer := NewWriter(stateDir, func(err error) { reported = err })
	writer.batchIndex = map[dedupKey]int{} // prevents the timed flush
	for index := range maxBatchSize + 3 {
		writer.Add(Event{Path: strconv.Itoa(index)})
	}
	writer.Flush()
	events := readAllEvents(t, stateDir)
	if reported == nil || len(events) != maxBatchSize+1 || events[maxBatchSize].Failure.Stage != proxy.Overload {
		t.Errorf("got %d records and error %v, expected %d and an overflow", len(events), reported, maxBatchSize+1)
	}
}

func TestReadLogFollowsRotationAndSkipsTruncatedRecord(t *testing.T) {
	writer, stateDir := newTestWriter(t)
	if err := os.WriteFile(writer.path, []byte(`{"path":"trunc`), 0o600); err != nil {
		t.Fatal(err)
	}
	writer.Add(Event{Path: "before"})
	writer.Flush()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rotate := sync.OnceFunc(func() {
		if err := os.Truncate(writer.path, maxLogBytes+1); err != nil {
			t.Error(err)
		}
		writer.Add(Event{Path: "after"})
		writer.Flush()
	})
	var paths []string
	err := ReadLog(ctx, stateDir, func(e Event) {
		paths = append(paths, e.Path)
		if e.Path == "after" {
			cancel()
		}
	}, rotate)
	if expected := []string{"before", "after"}; err != nil || !slices.Equal(paths, expected) {
		t.Errorf("got %q, %v; expected %q", paths, err, expected)
	}
}
