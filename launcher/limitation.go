package launcher

import "github.com/sluice/sluice/launcher/internal/backend"

// Capabilities is the features that the sandbox of an operating system implements.
type Capabilities = backend.Capabilities

// Limitation is a feature that is unavailable on this host, with its cause and its remedy.
type Limitation = backend.Limitation

// LimitationCode identifies a limitation. A missing network helper has
// the code "no-iptables", "no-ip6tables", "no-slirp4netns" or "no-tun-device".
type LimitationCode = backend.LimitationCode

// The other limitation codes.
const (
	LimitationNoSeccompListener = backend.NoSeccompListener
	LimitationSharedLoopback    = backend.SharedLoopback
	LimitationNoHandshakeQueue  = backend.NoHandshakeQueue
	LimitationNoTracing         = backend.NoTracing
)
