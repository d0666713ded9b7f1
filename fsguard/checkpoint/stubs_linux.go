package checkpoint

import (
	"github.com/sluice/sluice/fsguard/internal/stub"
	"github.com/sluice/sluice/policy/hostenv"
)

func listStubPaths(host *hostenv.Host) map[string]bool { return stub.ListPaths(host) }
