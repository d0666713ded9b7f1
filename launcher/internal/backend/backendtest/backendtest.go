// Package backendtest has helpers for the tests of the backends.
package backendtest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy"
)

// RequireNoError stops the test if err is not nil.
func RequireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got error %v, expected none", err)
	}
}

// NewOptions returns options for an empty project in a new home directory, which is the parent of Options.Dir.
func NewOptions(t *testing.T) policy.Options {
	t.Helper()
	homeDir, err := filepath.EvalSymlinks(t.TempDir())
	RequireNoError(t, err)
	projectDir := filepath.Join(homeDir, "project")
	RequireNoError(t, os.Mkdir(projectDir, 0o700))
	return policy.Options{Dir: projectDir, Environ: []string{"HOME=" + homeDir, "PATH=/usr/bin:/bin"}}
}

// NewConfig returns a configuration with the fixed policy p. An error in a callback fails the test.
func NewConfig(t *testing.T, p *policy.Policy) backend.Config {
	t.Helper()
	onError := func(err error) { t.Errorf("got error %v from the backend, expected none", err) }
	return backend.Config{
		GetPolicy: func() *policy.Policy { return p },
		NewProxyConfig: func() proxy.Config {
			return proxy.Config{
				Host: &proxy.Host{
					Env:         p.Host,
					Nameservers: p.Network.HostNetwork().Nameservers,
					FindHelper:  p.FindHelperExecutable,
					ExtraCAs:    p.ExtraCAs,
					NewCertPool: policy.Roots,
				},
				Rules:   func() *netrule.RuleSet { return p.Network },
				OnEvent: func(proxy.Event) {},
			}
		},
		Quarantine:   quarantine.Reporter{OnFinding: func(quarantine.Finding) {}, OnError: onError},
		OnError:      onError,
		OnTerminated: func([]ipc.Process) {},
	}
}

// RunCommand runs spec on b, and returns its standard output and its exit status, or the error from starting it.
func RunCommand(t *testing.T, b backend.Backend, spec *backend.Spec) (output string, status int, err error) {
	t.Helper()
	var streams backend.Streams
	var stdout bytes.Buffer
	spec.FDs, err = streams.Open(nil, &stdout, t.Output())
	RequireNoError(t, err)
	process, err := b.Start(t.Context(), spec)
	streams.CloseChildFiles()
	if err != nil {
		return "", 0, errors.Join(err, streams.Wait())
	}
	waitStatus, err := process.Wait()
	RequireNoError(t, errors.Join(err, streams.Wait()))
	process.WaitForFilters()
	return stdout.String(), waitStatus.ExitStatus(), nil
}
