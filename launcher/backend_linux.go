package launcher

import (
	"fmt"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/namespaces"
	"github.com/sluice/sluice/policy"
)

func newSandbox(config backend.Config) backend.Backend {
	if config.SingleCommand {
		return namespaces.New(config)
	}
	create := func() backend.Restartable { return namespaces.New(config) }
	return backend.NewRestarter(create, func(cause error) {
		config.OnError(fmt.Errorf("%w; started a new one, without the earlier background processes", cause))
	})
}

// HostLimitations returns the limitations of a sandbox with the file policy files, the most severe first.
func HostLimitations(files *policy.Resolved) []Limitation {
	return namespaces.ListHostLimitations(files)
}

// Supported returns an error on an operating system that has no sandbox backend.
func Supported() error { return nil }
