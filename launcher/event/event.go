// Package event defines the record of one sandbox decision, and reads and writes the log of those records.
// Package launcher has aliases for its types; the log functions are not a supported API.
package event

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/launcher/internal/limits"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

// Kind is the subject of an event.
type Kind string

// The kinds of event.
const (
	Network     Kind = "network"
	File        Kind = "file"        // a denied access: found by tracing, or an argument of a command that failed
	GitConfig   Kind = "git-config"  // only in older logs: a denied change to a Git configuration file
	Quarantine  Kind = "quarantine"  // a change to a protected file was reverted, and is stored for review
	Diagnosis   Kind = "diagnosis"   // a probable cause of a failure, other than a denied path or connection
	Unsandboxed Kind = "unsandboxed" // a command ran outside the sandbox
	Limit       Kind = "limit"       // a command was killed because it exceeded a resource limit
)

// FormatVersion is the version of an event's JSON encoding. Adding a key does not change it.
const FormatVersion = 1

// Event is one decision of the sandbox.
type Event struct {
	Format int  `json:"v"`
	Kind   Kind `json:"kind"`
	// Run identifies the sandbox.
	Run string `json:"run"`
	// Command names the command's programs. It omits the arguments, which may contain secrets.
	// It is empty for a Session's own file access or connection.
	Command string `json:"command"`
	// CommandID is the command's sequence number within Run, from 1. It is 0 if the event has no command.
	//
	// A session's commands share one network and one project directory. A Network or Quarantine event therefore has
	// the id of the only running command, or else 0; if several are running, Command lists them.
	CommandID int       `json:"commandId,omitempty"`
	Time      time.Time `json:"time"`
	// Door is the protocol by which a connection reached the proxy.
	Door        proxy.Inbound       `json:"door,omitempty"`
	Destination netrule.Destination `json:"destination,omitzero"`
	// Request is set if a request rule or a protected branch applied. It has no query.
	Request proxy.RequestLine `json:"request,omitzero"`
	settings.Verdict
	// Credential names the credential that was injected or, in a denial, was not.
	Credential string `json:"credential,omitempty"`
	// Via is the upstream proxy that the connection used, if any.
	Via string `json:"via,omitempty"`
	// Failure is the error of a connection that the policy did not deny.
	Failure *proxy.Failure `json:"failure,omitempty"`
	// Sent and Received are byte counts.
	Sent     int64            `json:"sent,omitempty"`
	Received int64            `json:"received,omitempty"`
	Path     string           `json:"path,omitempty"`
	Access   pathrule.Access  `json:"access,omitempty"`
	Limit    limits.Violation `json:"limit,omitzero"`
	// Count is set in the log when one record represents several equivalent events.
	Count int `json:"count,omitempty"`
}

// New returns an event with the current time.
func New(kind Kind, path string, verdict settings.Verdict) Event {
	return Event{Kind: kind, Time: time.Now(), Verdict: verdict, Path: path}
}

// FromFileDenial returns the File event for denial.
func FromFileDenial(denial pathrule.Denial) Event {
	e := New(File, denial.Path, denial.Verdict)
	e.Access = denial.Access
	return e
}

// FromProxy returns the Network event for a decision of the proxy.
func FromProxy(decision proxy.Event) Event {
	return Event{
		Kind:        Network,
		Time:        decision.Time,
		Door:        decision.Inbound,
		Destination: decision.Destination,
		Request:     decision.Request,
		Verdict:     decision.Verdict,
		Credential:  decision.Credential,
		Via:         decision.Via,
		Failure:     decision.Failure,
		Sent:        decision.Sent,
		Received:    decision.Received,
	}
}

// Denied reports whether the policy denied the access or connection.
func (e Event) Denied() bool { return !e.Allowed && e.Failure == nil }

// Summary describes the denial or failure in one line.
func (e Event) Summary() string {
	switch {
	case e.Kind == Diagnosis:
		return e.Reason
	case e.Kind == Limit:
		return "killed the command: " + e.Why()
	case e.Kind == Quarantine:
		return "quarantined a change to " + e.Path + ": " + e.Why()
	case e.Kind == GitConfig:
		return "blocked a change to " + e.Path + ": " + e.Why()
	case e.Kind == File && e.Access == pathrule.AccessRead:
		return "blocked reading " + e.Path + ": " + e.Why()
	case e.Kind == File:
		return "blocked writing " + e.Path + ": " + e.Why()
	}
	decision := proxy.Event{
		Destination: e.Destination,
		Request:     e.Request,
		Verdict:     e.Verdict,
		Credential:  e.Credential,
		Failure:     e.Failure,
	}
	return decision.Summary()
}

// Advice describes how to allow what was denied, or returns "".
func (e Event) Advice() string {
	if e.Kind == Network {
		return e.Hint(e.Destination.Host())
	}
	if e.Kind == Diagnosis {
		return cmp.Or(e.Alternative, e.Fix.String())
	}
	if e.Kind == Quarantine {
		return "see it with sluice review, and keep it with sluice review --apply"
	}
	return e.Hint("")
}
