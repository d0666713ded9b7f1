package view

import "github.com/sluice/sluice/policy/pathrule"

// overlayRoots is empty because macOS has no overlays, so no rule asks for one.
type overlayRoots struct{}

func (*overlayRoots) close() {}

func (*View) resolveOverlayPath(string, *pathrule.Rule) (string, error) {
	return "", errPerCommandMount
}
