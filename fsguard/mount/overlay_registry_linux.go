package mount

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// overlayRegistry holds a sandbox's overlays from their first use until its init process exits.
type overlayRegistry struct {
	mu        sync.Mutex // held while waiting for other sandboxes, so serving them must not need it
	namespace *namespaceThread
	// byLayer is keyed by OverlaySpec.LayerDir. It has nil for an overlay that cannot be mounted.
	byLayer map[string]*sharedOverlay
}

// overlays is process-wide because an init process serves exactly one sandbox.
var overlays overlayRegistry

// HandleOverlayRequest runs request in the sandbox's init process. idMappedTrees has one descriptor
// for each overlay with IDMapped set. The caller closes those and the returned descriptors.
func HandleOverlayRequest(request OverlayRequest, idMappedTrees []int) ([]int, error) {
	switch request.Op {
	case OverlayAcquire:
		_, reused, err := overlays.acquireAll(request.Overlays, idMappedTrees)
		if err != nil {
			return nil, err
		}
		return collectDescriptors(reused, (*sharedOverlay).pickSuperblock)
	case OverlayPickAll:
		return collectDescriptors(overlays.listMounted(), (*sharedOverlay).pickSuperblock)
	case OverlayOpenRoot:
		mounted, _, err := overlays.acquireAll(request.Overlays, idMappedTrees)
		if err != nil {
			return nil, err
		}
		return collectDescriptors(mounted, (*sharedOverlay).openRoot)
	}
	return nil, fmt.Errorf("unknown overlay operation %d", request.Op)
}

// DropCachedLookups makes the overlay of a file system context look up its lower layer again.
//
// overlayfs never revalidates a dentry of a local file system, so a name that was missing stays missing
// after the host creates it, although readdir lists it. Reconfiguring a superblock evicts its unused dentries.
// That needs CAP_SYS_ADMIN in the user namespace of the sandbox that mounted it. Other sandboxes
// lack that, but every supervisor has it as the namespace's owner (user_namespaces(7)).
func DropCachedLookups(context int) error {
	return os.NewSyscallError("fsconfig", unix.FsconfigReconfigure(context))
}

// acquireAll returns the overlays of specs that can be mounted, and those of them whose superblock existed already.
func (r *overlayRegistry) acquireAll(
	specs []OverlaySpec, idMappedTrees []int,
) (mounted, reused []*sharedOverlay, _ error) {
	for _, spec := range specs {
		idMappedTree := noDescriptor
		if spec.IDMapped {
			idMappedTree = idMappedTrees[0]
			idMappedTrees = idMappedTrees[1:]
		}
		overlay, created, err := r.acquire(spec, idMappedTree)
		if err != nil {
			return nil, nil, fmt.Errorf("mount the cache %s: %w", spec.Path, err)
		}
		if overlay == nil {
			continue
		}
		mounted = append(mounted, overlay)
		if !created {
			reused = append(reused, overlay)
		}
	}
	return mounted, reused, nil
}

// acquire returns the overlay for spec, or nil if it cannot be mounted, and whether this call created its superblock.
func (r *overlayRegistry) acquire(spec OverlaySpec, idMappedTree int) (*sharedOverlay, bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.namespace == nil {
		namespace, err := startNamespaceThread()
		if err != nil {
			return nil, false, fmt.Errorf("make a mount namespace: %w (%w)", err, ErrUnsupported)
		}
		r.namespace = namespace
		r.byLayer = map[string]*sharedOverlay{}
	}
	if held, known := r.byLayer[spec.LayerDir]; known {
		if held == nil || !held.isLayerDeleted() {
			return held, false, nil
		}
		// `sluice cache clean` ran between two commands of a session.
		delete(r.byLayer, spec.LayerDir)
		held.close()
	}
	overlay := &sharedOverlay{spec: spec, namespace: r.namespace, root: noDescriptor}
	created, err := overlay.joinOrCreate(idMappedTree)
	if errors.Is(err, errOverlayUnavailable) {
		overlay = nil
	} else if err != nil {
		return nil, false, err
	}
	r.byLayer[spec.LayerDir] = overlay
	return overlay, created, nil
}

func (r *overlayRegistry) listMounted() []*sharedOverlay {
	r.mu.Lock()
	defer r.mu.Unlock()
	var mounted []*sharedOverlay
	for _, overlay := range r.byLayer {
		if overlay != nil {
			mounted = append(mounted, overlay)
		}
	}
	return mounted
}

// collectDescriptors calls open for each overlay. After an error, it leaves no descriptor open.
func collectDescriptors(mounted []*sharedOverlay, open func(*sharedOverlay) (int, error)) ([]int, error) {
	var fds []int
	for _, overlay := range mounted {
		fd, err := open(overlay)
		if err != nil {
			closeDescriptors(fds)
			return nil, fmt.Errorf("open the cache %s: %w", overlay.spec.Path, err)
		}
		fds = append(fds, fd)
	}
	return fds, nil
}

func closeDescriptors(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
