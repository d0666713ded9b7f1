package sandboxinit

import (
	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

// handleOverlays answers a request that has Overlays set, and closes fds.
func (s *server) handleOverlays(request ipc.Request, fds []int) {
	defer ipc.CloseAll(fds)
	results, err := mount.HandleOverlayRequest(*request.Overlays, fds)
	defer ipc.CloseAll(results)
	_ = s.conn.Send(
		ipc.Reply{ID: request.ID, Failure: encodeError(ipc.StageNone, err)},
		results...) // serveRequests detects the broken socket
}
