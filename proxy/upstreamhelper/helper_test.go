package upstreamhelper

import (
	"encoding/gob"
	"os"
	"testing"
)

// TestMain makes the test binary act as the helper when TEST_AS_HELPER is set.
func TestMain(m *testing.M) {
	if os.Getenv("TEST_AS_HELPER") == "" {
		os.Exit(m.Run())
	}
	decoder := gob.NewDecoder(os.Stdin)
	encoder := gob.NewEncoder(os.Stdout)
	for {
		var request Request
		if decoder.Decode(&request) != nil || request.Subject == "exit" {
			return
		}
		_ = encoder.Encode(Reply{Text: request.Subject})
	}
}

func TestHelperRestartsAfterExit(t *testing.T) {
	p := Process{
		FindExecutable: func(string) (string, error) { return os.Executable() },
		Env:            []string{"TEST_AS_HELPER=1"},
	}
	defer p.Close()
	if _, err := p.SendRequest(t.Context(), Request{Subject: "exit"}); err == nil {
		t.Error("SendRequest succeeded although the helper exited, expected an error")
	}
	if text, err := p.SendRequest(t.Context(), Request{Subject: "dev"}); text != "dev" || err != nil {
		t.Errorf("SendRequest = %q, %v; expected dev", text, err)
	}
}
