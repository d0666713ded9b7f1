package policy

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/internal/commandenv"
)

// Interception describes the TLS interception by which the proxy injects credentials.
type Interception struct {
	// Authority is the certificate of the proxy's CA in DER, or nil.
	Authority []byte
	// GitOnly is set if only Git's connections are intercepted.
	GitOnly bool
	// GitProxy is the proxy URL that identifies a connection as Git's.
	GitProxy string
}

// ToolConfig is the configuration that a backend adds for programs that it cannot redirect transparently.
type ToolConfig struct {
	// JavaOptions are prepended to JAVA_TOOL_OPTIONS, each in turn.
	JavaOptions []string
	// Scripts maps program names to scripts, which precede the host's programs on PATH.
	Scripts map[string]string
	// GitDefaults maps Git keys to values, which apply unless the user's configuration sets the key.
	GitDefaults map[string]string
}

// PrepareLaunch returns a copy of resolved with the files and variables that depend on the backend and the proxy.
func (p *Policy) PrepareLaunch(resolved *Resolved, tools ToolConfig, interception Interception) (*Resolved, error) {
	launch := resolved.withContext(resolved.ctx.Clone())
	launch.addToolConfig(tools)
	extraPEM, err := p.ExtraCAs()
	if err != nil {
		return nil, err
	}
	if err := launch.addCABundle(extraPEM, interception); err != nil {
		return nil, err
	}
	launch.git.DisableAutoDetach()
	launch.Paths = launch.ctx.Paths.Build()
	return launch, nil
}

func (r *Resolved) addToolConfig(tools ToolConfig) {
	for _, options := range tools.JavaOptions {
		commandenv.AddJavaOptions(r.ctx, options)
	}
	for name, script := range tools.Scripts {
		path := r.ctx.AddGeneratedFile(filepath.Join("bin", name), script)
		r.ctx.Env.Set("PATH", filepath.Dir(path)+string(filepath.ListSeparator)+r.ctx.Host.Getenv("PATH"))
	}
	for _, key := range slices.Sorted(maps.Keys(tools.GitDefaults)) {
		r.git.SetDefaultConfig(key, tools.GitDefaults[key])
	}
}

// addCABundle makes the command's tools trust the CAs in extraPEM and the proxy's CA.
func (r *Resolved) addCABundle(extraPEM []byte, interception Interception) error {
	if extraPEM == nil && interception.Authority == nil {
		return nil
	}
	bundle := slices.Clone(extraPEM)
	if interception.Authority != nil {
		bundle = append(bundle, cabundle.EncodePEM(interception.Authority)...)
	}
	bundle = append(bundle, r.git.ReadUserCAs()...) // GIT_SSL_CAINFO overrides the entries that name them
	r.git.SetProxyForCredentials(r.Credentials, interception.GitProxy)
	return commandenv.AddCABundle(r.ctx, cabundle.LoadBundle(bundle), extraPEM == nil && interception.GitOnly)
}
