//go:build !linux

package checkpoint

import "github.com/sluice/sluice/policy/hostenv"

// listStubPaths returns nothing, because only mounts need stubs.
func listStubPaths(*hostenv.Host) map[string]bool { return nil }
