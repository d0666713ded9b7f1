package mount

// OverlayOp selects what an [OverlayRequest] does.
type OverlayOp int

// The operations. A file system context is for [DropCachedLookups].
const (
	// OverlayAcquire mounts or joins each overlay. It returns a file system context for each that was already mounted.
	OverlayAcquire OverlayOp = iota
	// OverlayPickAll returns a file system context for each overlay that the sandbox holds.
	OverlayPickAll
	// OverlayOpenRoot returns an O_PATH descriptor for the root of each overlay that can be mounted.
	OverlayOpenRoot
)

// OverlayRequest is a request from the supervisor to the sandbox's init process.
type OverlayRequest struct {
	Op       OverlayOp
	Overlays []OverlaySpec
}

// OverlaySpec identifies the overlay of one cache of one project.
type OverlaySpec struct {
	// Path is the host's cache, which is the lower layer.
	Path string
	// LayerDir holds the upper layer. All sandboxes that name the same LayerDir share one superblock.
	// Each holds a shared flock(2) lock on the directory.
	LayerDir string
	// IDMapped is set if the request carries an id-mapped mount of Path to use as the lower layer.
	IDMapped bool
}
