package policy

import (
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/hostnet"
	"github.com/sluice/sluice/policy/internal/managed"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// Policy is the merged settings for one working directory. It is immutable once loaded.
type Policy struct {
	Host     *hostenv.Host
	Project  Project
	Settings settings.Settings
	Network  *netrule.RuleSet
	// PublishedPorts are the ports to forward from the host's loopback to the sandbox. No two have the same host port.
	PublishedPorts []netrule.PortMapping
	// Untrusted is set if part of the project's settings file was ignored because the file is not trusted.
	Untrusted bool
	Notes     []string
	// OverriddenFlags are the Notes on flags that the managed settings override.
	OverriddenFlags []string
	// Agent is the profile that [Options.Agent] names, or nil. AgentWarnings are the Notes on it.
	Agent         *agent.Profile
	AgentWarnings []string

	options     Options
	constraints *managed.Constraints
	values      parsedValues
	extraCAs    func() ([]byte, error)
	// files are the settings files of the user and the projects, including missing ones.
	files []settingsFile
	// stamps has, by path, the stamp of each file that the settings depend on, taken before the file was read.
	stamps map[string]pathutil.FileStamp
}

// newHost is a variable so that tests can replace the system directories.
var newHost = hostenv.New

// Locate finds the settings files without reading them. The result can only edit and trust them.
func Locate(opts Options) (*Policy, error) {
	host, err := newHost(opts.Dir, opts.Environ)
	if err != nil {
		return nil, err
	}
	return &Policy{Host: host, Project: findProject(host), options: opts, constraints: &managed.Constraints{}}, nil
}

// Load reads the user's settings file, the project's and then opts, and applies the managed settings to the result.
func Load(opts Options) (*Policy, error) {
	p, err := Locate(opts)
	if err != nil {
		return nil, err
	}
	return p.loadFromDisk(hostnet.Read)
}

// LoadWithoutRoutes completes the result of [Locate] as [Load] does, for a caller that applies
// [Policy.WithHostNetwork] before it decides on a destination.
func (p *Policy) LoadWithoutRoutes() (*Policy, error) {
	return p.loadFromDisk(hostnet.ReadWithoutRoutes)
}
