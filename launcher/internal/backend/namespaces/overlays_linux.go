package namespaces

import (
	"errors"
	"time"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/fsguard/view"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

// overlayRefreshInterval is how long a running command may see an outdated lookup in the host's caches.
const overlayRefreshInterval = time.Second

// sendOverlayRequest is the sandbox's [store.OverlayClient].
func (b *Backend) sendOverlayRequest(request mount.OverlayRequest, fds ...int) ([]int, error) {
	client, err := b.waitForInit()
	if err != nil {
		return nil, err
	}
	response, err := client.roundTrip(ipc.Request{Overlays: &request}, fds...)
	return response.fds, err
}

// mountOverlays makes the caches of guard's plan available to a command. It closes guard if it fails.
func (b *Backend) mountOverlays(guard *fsguard.Guard) error {
	hasOverlays, err := guard.MountOverlays(b.sendOverlayRequest)
	if err != nil {
		return errors.Join(err, guard.Close())
	}
	if hasOverlays {
		b.overlayRefresh.Do(func() { go b.refreshOverlays() })
	}
	return nil
}

// refreshOverlays runs until the init process exits. It polls because
// inotify would need a watch for each of a cache's directories.
func (b *Backend) refreshOverlays() {
	ticker := time.NewTicker(overlayRefreshInterval)
	defer ticker.Stop()
	for {
		select {
		case <-b.init.exited:
			return
		case <-ticker.C:
		}
		if len(b.listJobs()) > 0 {
			_ = store.OverlayClient(b.sendOverlayRequest).RefreshOverlays() // the next tick retries
		}
	}
}

// AttachView makes fileView access the caches through the same overlays as the commands.
func (b *Backend) AttachView(fileView *view.View) { fileView.UseOverlays(b.sendOverlayRequest) }
