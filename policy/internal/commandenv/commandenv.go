// Package commandenv builds a command's environment: the host's variables without credentials and socket addresses,
// plus the variables that discovery has set.
package commandenv

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// minKnownSecretLength excludes short secrets, which can occur in a value by chance.
const minKnownSecretLength = 16

// hostSocketVariables refer to services of the host, which the sandbox cannot reach.
var hostSocketVariables = []string{
	"SSH_AGENT_PID", "SSH_ASKPASS", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS",
	"XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "SESSION_MANAGER", "PULSE_SERVER", "DOCKER_HOST",
	"CONTAINER_HOST", "TMUX", "STY", "NVIM", "KITTY_LISTEN_ON", "SWAYSOCK", "I3SOCK", "KRB5CCNAME", "WSL_INTEROP",
	"GNOME_KEYRING_CONTROL", "VSCODE_IPC_HOOK", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE", "GIT_ASKPASS",
}

// Env is a command's environment.
type Env struct {
	// Removed names, in order, the host's variables that were omitted or had a credential removed.
	Removed []string

	variables map[string]string
	// isPassed holds the names that passEnv exempts from filtering.
	isPassed map[string]bool
	// isExplicit holds the names to which passEnv assigns a value, which [Env.Set] does not override.
	isExplicit map[string]bool
}

// Build returns the environment for the command of ctx.
// The variable that holds the upstream proxy's password is removed even if passEnv names it.
func Build(ctx *resolution.Context, values *settings.Settings) *Env {
	env := &Env{
		variables:  ctx.Host.CopyVariables(),
		isPassed:   map[string]bool{"SSH_AUTH_SOCK": values.IsEnabled(settings.SSHAgent)},
		isExplicit: map[string]bool{},
	}
	for _, entry := range values.List(settings.PassEnv) {
		name, value, hasValue := strings.Cut(entry.Text, "=")
		env.isPassed[name] = true
		if hasValue {
			env.variables[name] = value
			env.isExplicit[name] = true
		}
	}
	proxyPasswordVariable := netrule.ParsePasswordVariable(values.Value(settings.ProxyPassword).Text)
	env.removeCredentials(ctx.Credentials.SecretValues, proxyPasswordVariable)
	callerGitEntries := env.applyCallerChanges(ctx.Env.Caller)
	env.addDiscoveredVariables(ctx)
	env.prependGitEntries(callerGitEntries)
	return env
}

func (e *Env) removeCredentials(knownSecrets []string, proxyPasswordVariable string) {
	for name, value := range e.variables {
		filtered, isRetained := filterVariable(name, value)
		hasProxyLogin := strings.HasSuffix(strings.ToUpper(name), "_PROXY") && strings.Contains(value, "@")
		switch {
		case name == proxyPasswordVariable, hasProxyLogin && !e.isExplicit[name]:
			delete(e.variables, name)
		case e.isPassed[name]:
			continue
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_") && !isRetained:
			e.variables[name] = "" // Git fails if a variable of the series is missing
		case !isRetained || containsSecret(value, knownSecrets):
			delete(e.variables, name)
		case filtered == value:
			continue
		default:
			e.variables[name] = filtered
		}
		e.Removed = append(e.Removed, name)
	}
	slices.Sort(e.Removed)
}

func (e *Env) addDiscoveredVariables(ctx *resolution.Context) {
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		if directory, isSet := e.variables[name]; isSet && !isWritableDir(ctx, directory) {
			e.Set(name, GetTmpDir(ctx))
		}
	}
	for name, value := range ctx.Env.Defaults {
		if _, isSet := e.variables[name]; !isSet {
			e.variables[name] = value
		}
	}
	for name, value := range ctx.Env.Overrides {
		if !e.isPassed[name] || slices.Contains(cabundle.Variables, name) {
			e.Set(name, value)
		}
	}
	maps.Copy(e.variables, ctx.Env.Placeholders)
	if ctx.Interactive {
		e.Set("HISTFILE", GetTmpDir(ctx)+"/.shell_history")
	}
	workingDir := e.variables["PWD"]
	if pathutil.Resolve(workingDir).Path != ctx.Dir || !ctx.Decide(workingDir, pathrule.ReadOnly).Allowed {
		e.Set("PWD", ctx.Dir)
	}
	e.Set("SLUICE_SANDBOX", "1")
}

// Set assigns value to the variable name, unless passEnv assigns one.
func (e *Env) Set(name, value string) {
	if !e.isExplicit[name] {
		e.variables[name] = value
	}
}

// List returns the environment as NAME=VALUE pairs, sorted by name.
func (e *Env) List() []string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e.variables)) {
		pairs = append(pairs, name+"="+e.variables[name])
	}
	return pairs
}

// GetTmpDir returns the command's temporary directory.
func GetTmpDir(ctx *resolution.Context) string { return cmp.Or(ctx.Env.Get("TMPDIR"), ctx.Host.TmpDir) }

// AddJavaOptions passes options to every JVM. The user's own options come later, and so take precedence.
func AddJavaOptions(ctx *resolution.Context, options string) {
	const name = "JAVA_TOOL_OPTIONS"
	existing, isSet := ctx.Env.Overrides[name]
	if !isSet {
		existing, _ = filterVariable(name, ctx.Host.Getenv(name))
	}
	ctx.Env.Set(name, strings.TrimSpace(options+" "+existing))
}

// filterVariable returns the value that a variable of the host has in the sandbox. isRetained is false if it is unset.
func filterVariable(name, value string) (filtered string, isRetained bool) {
	if isSocketVariable(name, value) {
		return "", false
	}
	return redact.Variable(name, value, nil)
}

func containsSecret(value string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(secret string) bool {
		return len(secret) >= minKnownSecretLength && strings.Contains(value, secret)
	})
}

func isWritableDir(ctx *resolution.Context, directory string) bool {
	decision := ctx.Decide(directory, pathrule.ReadWrite)
	return decision.Allowed && ctx.Exists(ctx.Paths.HostPath(decision.Path))
}

func isSocketVariable(name, value string) bool {
	return slices.Contains(hostSocketVariables, name) || strings.HasPrefix(value, "unix:/") ||
		strings.HasSuffix(name, "_SOCK") || strings.HasSuffix(name, "_SOCKET")
}

// ListRemovedCredentials returns the removed variables that have no replacement and that passEnv could restore.
func ListRemovedCredentials(ctx *resolution.Context, values *settings.Settings) []string {
	env := Build(ctx, values)
	return slices.DeleteFunc(env.Removed, func(name string) bool {
		isReplaced := ctx.Env.Placeholders[name] != "" || ctx.Env.Get(name) != "" ||
			strings.HasSuffix(strings.ToUpper(name), "_PROXY")
		isProxyPassword := name == netrule.ParsePasswordVariable(values.Value(settings.ProxyPassword).Text)
		return isReplaced || isProxyPassword || isSocketVariable(name, ctx.Host.Getenv(name))
	})
}
