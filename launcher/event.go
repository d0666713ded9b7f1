package launcher

import "github.com/sluice/sluice/launcher/event"

// Event is one decision of the sandbox.
type Event = event.Event

// Kind is the subject of an event.
type Kind = event.Kind

// The kinds of event.
const (
	Network     = event.Network
	File        = event.File
	GitConfig   = event.GitConfig
	Quarantine  = event.Quarantine
	Diagnosis   = event.Diagnosis
	Unsandboxed = event.Unsandboxed
	Limit       = event.Limit
)
