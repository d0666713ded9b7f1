package proxy

import (
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/dnsserver"
	"github.com/sluice/sluice/proxy/internal/httpproxy"
	"github.com/sluice/sluice/proxy/internal/inject"
)

// These types are documented in the packages that define them.
type (
	Host        = egress.Host
	Event       = egress.Event
	Inbound     = egress.Inbound
	Failure     = egress.Failure
	Stage       = egress.Stage
	RequestLine = egress.RequestLine
	Answer      = egress.Answer
	Finding     = egress.Finding
	Address     = egress.Address
	Error       = egress.Error
	Resolver    = egress.Resolver
	Addressing  = dnsserver.Addressing
	Grant       = inject.Grant

	OpenConnection = egress.OpenConnection
)

// The values of Inbound and Stage.
const (
	Connect    = egress.Connect
	HTTP       = egress.HTTP
	HTTPS      = egress.HTTPS
	SOCKS      = egress.SOCKS
	Capture    = egress.Capture
	Mirror     = egress.Mirror
	Published  = egress.Published
	DNS        = egress.DNS
	Library    = egress.Library
	Datagram   = egress.Datagram
	Resolving  = egress.Resolving
	Connecting = egress.Connecting
	Securing   = egress.Securing
	Exchanging = egress.Exchanging
	Fetching   = egress.Fetching
	Upstream   = egress.Upstream
	Overload   = egress.Overload
	SettingUp  = egress.SettingUp
)

// GitUser is the proxy user name that identifies the connections of Git.
const GitUser = httpproxy.GitUser
