package settings

import (
	"bytes"
	"os"
	"testing"
)

func TestPublishedSchemaIsCurrent(t *testing.T) {
	published, err := os.ReadFile("../../docs/settings.schema.json")
	if err != nil || !bytes.Equal(published, Schema()) {
		t.Errorf("run: sluice config schema >docs/settings.schema.json (%v)", err)
	}
}
