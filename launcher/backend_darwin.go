package launcher

import (
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/seatbelt"
	"github.com/sluice/sluice/policy"
)

func newSandbox(config backend.Config) backend.Backend {
	return seatbelt.New(config, seatbelt.SystemProgram)
}

// HostLimitations returns nil, because macOS needs no helper.
func HostLimitations(*policy.Resolved) []Limitation { return nil }

// Supported returns an error on an operating system that has no sandbox backend.
func Supported() error { return nil }
