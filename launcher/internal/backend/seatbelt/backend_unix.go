//go:build unix

package seatbelt

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"github.com/sluice/sluice/fsguard/seatbelt"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/unconfined"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/jobcontrol"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

// SystemProgram is the path of macOS's sandbox-exec.
const SystemProgram = "/usr/bin/sandbox-exec"

const proxyUser = "sluice"

// readyFD is the descriptor on which the shell confirms that the profile is applied.
// Without it, a failure of sandbox-exec could not be distinguished from a failure of the command.
const readyFD = 9

var (
	//go:embed scripts/mktemp.sh
	mktempScript string
	//go:embed scripts/connect.sh
	connectScript string
)

// Backend implements [backend.Backend] with one Seatbelt profile for each command.
type Backend struct {
	backend.SharedHost
	config   backend.Config
	program  string
	children *unconfined.Backend

	mu        sync.Mutex
	proxy     *proxy.Server // started by the first command, with proxyURL and proxyPort
	proxyURL  url.URL
	proxyPort uint16
	commands  []*command // those whose staged files exist, oldest first
}

// New returns a backend that applies profiles with program, which is [SystemProgram] except in tests.
func New(config backend.Config, program string) *Backend {
	return &Backend{config: config, program: program, children: unconfined.New(config)}
}

// Capabilities reports confinement only.
func (*Backend) Capabilities() backend.Capabilities { return backend.Capabilities{Confinement: true} }

// startProxy starts the proxy once. Every process on the host can connect to it, so it requires a password.
func (b *Backend) startProxy() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.proxy != nil {
		return nil
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	b.proxyURL = url.URL{Scheme: "http", Host: listener.Addr().String(), User: url.UserPassword(proxyUser, rand.Text())}
	b.proxyPort = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	config := b.config.NewProxyConfig()
	config.Credential = b.proxyURL.User.String()
	b.proxy = proxy.New(config)
	b.proxy.Serve(listener)
	return nil
}

// Start writes the command's profile and generated files, and runs it under sandbox-exec.
func (b *Backend) Start(ctx context.Context, spec *backend.Spec) (backend.Process, error) {
	if _, err := os.Stat(b.program); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", backend.ErrUnavailable, err)
	}
	if err := b.startProxy(); err != nil {
		return nil, err
	}
	options, err := b.buildProfileOptions(ctx, spec)
	if err != nil {
		return nil, err
	}
	spec.Tools = b.buildToolConfig()
	extraVariables := map[string]string{"NO_PROXY": "", "NODE_USE_ENV_PROXY": "1"}
	env, err := backend.BuildEnvironment(spec, b.proxy, b.proxyURL, extraVariables)
	if err != nil {
		return nil, err
	}
	c := &command{config: &b.config, env: env, limitations: listLimitations(spec, options)}
	err = c.prepare(spec, seatbelt.Profile(spec.Files, options))
	if err == nil {
		c.Process, err = b.execWithProfile(spec, env.Variables, c.staged.Profile)
	}
	if err != nil {
		env.ReleaseCredentials()
		return nil, errors.Join(err, c.close())
	}
	c.monitor.Watch(c)
	b.addCommand(c)
	return c, nil
}

func (b *Backend) buildProfileOptions(ctx context.Context, spec *backend.Spec) (options seatbelt.Options, err error) {
	options = seatbelt.Options{
		Keychain:    spec.Policy.Settings.IsEnabled(settings.KeychainAccess),
		SystemTrust: spec.Policy.Settings.IsEnabled(settings.SystemTrustAccess),
		Terminal:    jobcontrol.FindTerminalPath(spec.FDs),
		ProxyPort:   b.proxyPort,
	}
	options.Published, err = listPublishedPorts(spec.Policy.PublishedPorts)
	if err != nil {
		return options, err
	}
	options.Loopback, options.Exceptions = spec.Policy.Network.LoopbackPorts()
	options.Closed, err = b.proxy.UpstreamPorts(ctx)
	return options, err
}

func listLimitations(spec *backend.Spec, options seatbelt.Options) []backend.Limitation {
	var limitations []backend.Limitation
	if spec.Trace {
		limitations = append(limitations, backend.Limitation{
			Code:    backend.NoTracing,
			Message: `--trace sees nothing on macOS; use: log stream --predicate 'sender == "Sandbox"'`,
		})
	}
	if !options.Loopback {
		limitations = append(limitations, backend.Limitation{
			Code: backend.SharedLoopback,
			Message: "macOS has no private loopback, " +
				"so even the command's own server needs --allow-local localhost:PORT, or --lan",
		})
	}
	return limitations
}

// buildToolConfig configures the programs that ignore the proxy variables or TMPDIR.
// macOS has no transparent redirection and no private /tmp.
func (b *Backend) buildToolConfig() policy.ToolConfig {
	const javaProxyOptions = "-D%[1]s.proxyHost=127.0.0.1 -D%[1]s.proxyPort=%[2]d " +
		"-D%[1]s.proxyUser=%[3]s -D%[1]s.proxyPassword=%[4]s"
	password, _ := b.proxyURL.User.Password()
	return policy.ToolConfig{
		JavaOptions: []string{
			fmt.Sprintf(javaProxyOptions, "http", b.proxyPort, proxyUser, password),
			fmt.Sprintf(javaProxyOptions, "https", b.proxyPort, proxyUser, password),
			"-Djdk.http.auth.tunneling.disabledSchemes=",
		},
		Scripts: map[string]string{"mktemp": mktempScript, "sluice-connect": connectScript},
		GitDefaults: map[string]string{
			"core.sshCommand": `ssh -o ControlPath=none -o "ProxyCommand=sluice-connect '%h' %p"`,
		},
	}
}

// execWithProfile starts the command, and waits until the profile at profilePath is applied.
func (b *Backend) execWithProfile(spec *backend.Spec, env []string, profilePath string) (*unconfined.Process, error) {
	readyReader, readyWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer readyReader.Close()
	script := fmt.Sprintf(`echo >&%d; exec "$@" %[1]d>&-`, readyFD)
	args := append([]string{"-f", profilePath, "/bin/sh", "-c", script, "sluice"}, spec.Args...)
	cmd := exec.Command(b.program, args...)
	cmd.Dir = spec.Files.Dir
	cmd.Env = env
	fds := maps.Clone(spec.FDs)
	fds[readyFD] = readyWriter
	process, err := b.children.StartCommand(cmd, spec, fds)
	readyWriter.Close()
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(readyReader, make([]byte, 1)); err != nil {
		_, _ = process.Wait()
		return nil, errors.New("sandbox-exec did not apply the profile")
	}
	return process, nil
}

// maxFinishedCommands is the number of finished commands that keep their staged files. The files are not
// removed at exit, because a daemon that has left the command's process group may still use them.
const maxFinishedCommands = 32

// addCommand records started, and closes the finished commands beyond maxFinishedCommands, oldest first.
func (b *Backend) addCommand(started *command) {
	b.mu.Lock()
	var finished []*command
	for _, c := range b.commands {
		if c.isFinished() {
			finished = append(finished, c)
		}
	}
	expired := finished[:max(0, len(finished)-maxFinishedCommands)]
	b.commands = slices.DeleteFunc(b.commands, func(c *command) bool { return slices.Contains(expired, c) })
	b.commands = append(b.commands, started)
	b.mu.Unlock()
	for _, c := range expired {
		b.config.ReportError(c.close())
	}
}

// SignalAll sends sig to the process group of each command.
func (b *Backend) SignalAll(sig syscall.Signal) { b.children.SignalAll(sig) }

// Close terminates the commands, stops the proxy and removes the staged files.
func (b *Backend) Close(ctx context.Context, grace ipc.Grace) error {
	err := b.children.Close(ctx, grace)
	if b.proxy != nil {
		b.proxy.Drain(ctx)
		b.proxy.Close()
	}
	for _, c := range b.commands {
		err = errors.Join(err, c.close())
	}
	return err
}
