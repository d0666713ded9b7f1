package egress

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

// Inbound is the protocol by which a client reached the proxy.
type Inbound string

// The inbound protocols.
const (
	Connect   Inbound = "connect"
	HTTP      Inbound = "http"
	HTTPS     Inbound = "https"
	SOCKS     Inbound = "socks5"
	Capture   Inbound = "capture"
	Mirror    Inbound = "loopback"
	Published Inbound = "published"
	DNS       Inbound = "dns"
	Library   Inbound = "library"
	Datagram  Inbound = "datagram"
)

// Event is one decision. A denial or failure is sent at once, and an allowed
// connection or request when it ends.
type Event struct {
	Time        time.Time           `json:"time"`
	Inbound     Inbound             `json:"door,omitempty"`
	Destination netrule.Destination `json:"destination,omitzero"`
	// Request is set if a request rule or a protected branch applied.
	Request RequestLine `json:"request,omitzero"`
	settings.Verdict
	// Credential names the credential that was put in, or in a denial the one that was kept back.
	Credential string `json:"credential,omitempty"`
	// Via is the upstream proxy that it went through, if any.
	Via string `json:"via,omitempty"`
	// Failure is why something that the policy did not deny still went wrong.
	Failure  *Failure `json:"failure,omitempty"`
	Sent     int64    `json:"sent,omitempty"`
	Received int64    `json:"received,omitempty"`
}

// Denied reports whether the policy refused the destination.
func (e Event) Denied() bool { return !e.Allowed && e.Failure == nil }

// Summary says in one line what stopped the connection.
func (e Event) Summary() string {
	subject := e.Destination.String()
	switch e.Destination.Protocol {
	case netrule.UDP:
		subject = "UDP to " + subject
	case netrule.Ping:
		subject = "ping to " + subject
	case netrule.DNS:
		subject = "the lookup of " + subject
	case "":
		subject = "a connection"
	case netrule.TCP:
		if e.Request.Method != "" {
			subject = e.Request.Method + " " + subject + e.Request.Path
		}
	}
	if e.Failure != nil && e.Failure.Stage == SettingUp {
		subject = "setting up the network"
	}
	if e.Failure != nil {
		return subject + " failed: " + e.Failure.Error()
	}
	if e.Credential != "" {
		return "kept " + e.Credential + " from " + subject + ": " + e.Why()
	}
	return "blocked " + subject + ": " + e.Why()
}

// Stage is the step at which a connection failed.
type Stage string

// The stages.
const (
	Resolving  Stage = "dns"
	Connecting Stage = "tcp"
	Securing   Stage = "tls"
	Exchanging Stage = "http"
	Fetching   Stage = "credential"
	Upstream   Stage = "upstream"
	Overload   Stage = "limit"
	SettingUp  Stage = "setup"
)

// Failure is an error that is not a policy denial.
type Failure struct {
	Stage Stage
	Err   error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Timeout reports whether the step ran out of time.
func (f *Failure) Timeout() bool {
	netErr, ok := errors.AsType[net.Error](f.Err)
	return (ok && netErr.Timeout()) || errors.Is(f.Err, context.DeadlineExceeded)
}

type failureJSON struct {
	Stage Stage  `json:"stage"`
	Error string `json:"error"`
}

// MarshalJSON gives the stage and the message.
func (f *Failure) MarshalJSON() ([]byte, error) { return json.Marshal(failureJSON{f.Stage, f.Error()}) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (f *Failure) UnmarshalJSON(data []byte) error {
	var j failureJSON
	err := json.Unmarshal(data, &j)
	f.Stage = j.Stage
	f.Err = errors.New(j.Error)
	return err
}

// GobEncode gives the stage and the message, as MarshalJSON does.
func (f *Failure) GobEncode() ([]byte, error) { return f.MarshalJSON() }

// GobDecode reads what GobEncode wrote.
func (f *Failure) GobDecode(data []byte) error { return f.UnmarshalJSON(data) }
