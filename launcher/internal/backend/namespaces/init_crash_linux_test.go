package namespaces

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/prefork"
)

func TestInitPanicFailsPendingAndLaterCalls(t *testing.T) {
	client, err := newInitClient(<-prefork.Start())
	backendtest.RequireNoError(t, err)
	defer client.closeUnused()
	_, err = client.roundTrip(ipc.Request{Listeners: true})
	backendtest.RequireNoError(t, err)
	// A relayed signal number indexes an array in the init process.
	_, pendingErr := client.roundTrip(ipc.Request{Signal: &ipc.Signal{Number: 1000, Relayed: true}})
	_, laterErr := client.roundTrip(ipc.Request{Listeners: true})
	for _, err := range []error{pendingErr, laterErr} {
		if !errors.Is(err, backend.ErrClosed) || !strings.Contains(err.Error(), "panic: runtime error") {
			t.Errorf("got error %v, expected ErrClosed with the panic message", err)
		}
	}
}
