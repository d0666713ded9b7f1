//go:build unix

package control

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/sluice/sluice/launcher/internal/usersocket"
)

func TestUnresponsiveSocketIsKeptAndStaleSocketIsRemoved(t *testing.T) {
	stateDir := t.TempDir()
	if err := os.Mkdir(getSocketDir(stateDir), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := usersocket.Listen(getSocketDir(stateDir), "id"+socketSuffix)
	if err != nil {
		t.Fatal(err)
	}
	_, err = sendRequest(stateDir, "id", request{Operation: opIdentify}, time.Millisecond)
	if !errors.Is(err, errUnresponsive) || len(listSocketIDs(stateDir)) != 1 {
		t.Errorf("error %v, sockets %v; expected errUnresponsive and one socket", err, listSocketIDs(stateDir))
	}
	listener.Close()
	statuses, failures := List(stateDir)
	if len(statuses)+len(failures)+len(listSocketIDs(stateDir)) != 0 {
		t.Errorf("statuses %v, failures %v, sockets %v; expected none", statuses, failures, listSocketIDs(stateDir))
	}
}

func TestOtherProtocolVersionIsRejected(t *testing.T) {
	_, err := dispatchRequest(t.Context(), nil, request{Version: protocolVersion + 1, Operation: opGrant})
	if !errors.Is(err, errVersionMismatch) {
		t.Errorf("error %v, expected errVersionMismatch", err)
	}
}
