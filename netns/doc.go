// Package netns gives a sandbox its private network on Linux. It enforces the rules of package netrule, and decides
// nothing. It is not a supported API.
//
// The network namespace has no external interface at first. The proxy, capture and DNS sockets are opened inside it
// and served by the supervisor, and iptables redirects TCP and DNS to them. slirp4netns forwards the UDP and ping
// that the iptables rules accept. This package runs in the supervisor, and package nssetup in the namespace.
//
// A missing helper only makes the network stricter: without slirp4netns no datagram leaves, and without iptables
// only the proxy socket is usable.
package netns
