//go:build !linux

package hostnet

import "net/netip"

// readOnLinkPrefixes adds nothing to the interfaces' prefixes: routes are read on Linux only.
func readOnLinkPrefixes() ([]netip.Prefix, error) { return nil, nil }

// changeSubscription exists on Linux only. Without one, a [Monitor] reads the configuration on every call.
type changeSubscription struct{}

func subscribeToChanges() *changeSubscription { return nil }
func (*changeSubscription) drain() bool       { return true }
func (*changeSubscription) close()            {}
