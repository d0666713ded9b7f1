package event_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sluice/sluice/launcher/event"
)

// decodeFields decodes one log record without a schema, so that the comparison includes every key.
func decodeFields(t *testing.T, record []byte) (fields map[string]any) {
	t.Helper()
	if err := json.Unmarshal(record, &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestReleasedLogKeepsItsMeaning(t *testing.T) {
	archive, err := txtar.ParseFile("../../policy/testdata/released_state.txtar")
	if err != nil {
		t.Fatal(err)
	}
	isLog := func(file txtar.File) bool { return filepath.Base(file.Name) == "log.jsonl" }
	log := archive.Files[slices.IndexFunc(archive.Files, isLog)].Data
	stateDir := t.TempDir()
	if err := os.WriteFile(filepath.Join(stateDir, "log.jsonl"), log, 0o600); err != nil {
		t.Fatal(err)
	}
	var events []event.Event
	if err := event.ReadLog(t.Context(), stateDir, func(e event.Event) { events = append(events, e) }, nil); err != nil {
		t.Fatal(err)
	}
	if len(events) != 2 || !events[0].Denied() || events[1].Denied() {
		t.Fatalf("events = %+v, expected a denied and an allowed connection", events)
	}
	for i, record := range slices.Collect(bytes.Lines(log)) {
		encoded, err := json.Marshal(events[i])
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(decodeFields(t, encoded), decodeFields(t, record)) {
			t.Errorf("the event encodes as\n%s\nexpected the keys and values of\n%s", encoded, record)
		}
	}
}
