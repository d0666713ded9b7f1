package view

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/policy/pathrule"
)

// overlayRoots opens the overlays that a View accesses.
type overlayRoots struct {
	client store.OverlayClient
	// byPath has nil for a cache whose overlay cannot be mounted.
	byPath map[string]*os.File
}

// UseOverlays makes the view access caches through the overlays of client's sandbox.
func (v *View) UseOverlays(client store.OverlayClient) {
	v.overlays.client = client
}

// resolveOverlayPath returns the supervisor's path for path, which lies in the cache of grant.
func (v *View) resolveOverlayPath(path string, grant *pathrule.Rule) (string, error) {
	root, opened := v.overlays.byPath[grant.Path]
	if !opened {
		var err error
		root, err = v.openOverlayRoot(grant)
		if err != nil {
			return "", err
		}
		if v.overlays.byPath == nil {
			v.overlays.byPath = map[string]*os.File{}
		}
		v.overlays.byPath[grant.Path] = root
	}
	relativePath := path[len(grant.Path):]
	if root == nil {
		return filepath.Join(grant.Store, relativePath), nil
	}
	// With the trailing dot, lstat(2) describes the root and not the descriptor's link.
	return nofollow.DescriptorPrefix + strconv.Itoa(int(root.Fd())) + cmp.Or(relativePath, "/."), nil
}

// openOverlayRoot returns nil if commands get grant.Store in place of the overlay.
func (v *View) openOverlayRoot(grant *pathrule.Rule) (*os.File, error) {
	client := v.overlays.client
	if client == nil {
		return nil, errPerCommandMount
	}
	return v.state.OpenOverlayRoot(client, grant.Path, grant.Store)
}

// close releases the descriptors. A later access opens them again.
func (o *overlayRoots) close() {
	for _, root := range o.byPath {
		if root != nil {
			root.Close()
		}
	}
	o.byPath = nil
}
