package store

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/idmap"
	"github.com/sluice/sluice/fsguard/mount"
)

// OverlayClient sends a request with fds to a sandbox's init process, and returns the descriptors of the reply.
type OverlayClient func(request mount.OverlayRequest, fds ...int) ([]int, error)

// MountOverlays completes the overlay steps among steps and mounts them in client's sandbox.
// It reports whether there are any, and must be called before the steps are sent.
func (s *Project) MountOverlays(client OverlayClient, steps []mount.Step) (bool, error) {
	var layers []cacheLayer
	needsIDMapping := false
	isInUse := false
	for i := range steps {
		step := &steps[i]
		if step.Op != mount.Overlay {
			continue
		}
		layer, err := s.selectLayer(step.Path, step.Source)
		if errors.Is(err, fs.ErrNotExist) {
			continue // the host has just deleted its cache
		}
		if err != nil {
			return false, err
		}
		step.LayerDir = layer.spec.LayerDir
		layers = append(layers, layer)
		needsIDMapping = needsIDMapping || layer.needsIDMapping()
		isInUse = isInUse || layer.isInUse()
	}
	if len(layers) == 0 {
		return false, nil
	}
	if needsIDMapping {
		return true, client.acquireOverlays(layers)
	}
	// The overlays are mounted while the rest of the tree is built. Each step waits for its own, and reports any error.
	result := make(chan error, 1)
	go func() { result <- client.acquireOverlays(layers) }()
	if isInUse { // a new superblock has no outdated lookups
		s.overlayResult = result
	}
	return true, nil
}

// WaitForOverlays returns when the overlays of MountOverlays show the host's current content.
// It must be called once, before the command starts.
func (s *Project) WaitForOverlays() error {
	if s.overlayResult == nil {
		return nil
	}
	return <-s.overlayResult
}

// RefreshOverlays makes the host's changes to its caches visible in all overlays of the sandbox.
func (client OverlayClient) RefreshOverlays() error {
	contexts, err := client(mount.OverlayRequest{Op: mount.OverlayPickAll})
	dropCachedLookups(contexts)
	return err
}

// acquireOverlays mounts or joins the overlays of layers, which then show the host's current content.
func (client OverlayClient) acquireOverlays(layers []cacheLayer) error {
	request := mount.OverlayRequest{Op: mount.OverlayAcquire}
	var idMappedTrees []int
	for _, layer := range layers {
		spec := layer.spec
		if layer.needsIDMapping() {
			// Without the mapping, which not every file system supports, a write in the owner's directories fails.
			tree, err := idmap.CloneWithOwnerAsRoot(spec.Path, layer.lowerUID, layer.lowerGID)
			if err == nil {
				defer tree.Close()
				spec.IDMapped = true
				idMappedTrees = append(idMappedTrees, int(tree.Fd()))
			}
		}
		request.Overlays = append(request.Overlays, spec)
	}
	contexts, err := client(request, idMappedTrees...)
	dropCachedLookups(contexts)
	return err
}

// dropCachedLookups closes contexts.
func dropCachedLookups(contexts []int) {
	for _, context := range contexts {
		// This fails for an overlay that a sandbox in another container mounted, whose supervisor refreshes it.
		_ = mount.DropCachedLookups(context)
		unix.Close(context)
	}
}

// OpenOverlayRoot opens the overlay of the host's cache at path. It returns nil if commands get privateDir instead.
func (s *Project) OpenOverlayRoot(client OverlayClient, path, privateDir string) (*os.File, error) {
	layer, err := s.selectLayer(path, privateDir)
	if err != nil {
		return nil, err
	}
	if err := client.acquireOverlays([]cacheLayer{layer}); err != nil {
		return nil, err
	}
	fds, err := client(mount.OverlayRequest{Op: mount.OverlayOpenRoot, Overlays: []mount.OverlaySpec{layer.spec}})
	if err != nil || len(fds) == 0 {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), path), nil
}
