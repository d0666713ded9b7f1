package taint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/pathutil"
)

const (
	// helperTimeout bounds a credential helper, which may block on a locked keychain.
	helperTimeout = 15 * time.Second
	// maxStderrBytes bounds the part of a helper's standard error that an error message includes.
	maxStderrBytes = 200
)

// ToolVariables are the environment variables that name directories from which tools load code or configuration.
var ToolVariables = []string{
	"GOPATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "PSModulePath",
	"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYTHONHOME", "NVM_HOME", "NVM_DIR",
	"RUSTUP_HOME", "DOTNET_ROOT", "VCPKG_ROOT", "BAZELISK_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR",
	"PIPX_HOME", "UV_TOOL_DIR", "VOLTA_HOME", "SDKMAN_DIR", "RBENV_ROOT", "HOMEBREW_PREFIX",
	"GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "GIT_SSL_CAPATH", "GIT_CONFIG_SYSTEM", "SSL_CERT_DIR",
}

// FindExecutable returns the first executable called name on PATH, or in the sbin directories,
// whose path is trusted. It returns "" if there is none.
func (c *Checker) FindExecutable(name string) string {
	directories := append(filepath.SplitList(c.host.Getenv("PATH")), "/usr/sbin", "/sbin")
	return pathutil.SearchPath(directories, name, func(path string) bool {
		return pathutil.IsExecutableFile(path) && c.IsTrustedPath(path)
	})
}

// RunHelper runs the trusted executable name outside the sandbox, and returns its standard output. The process
// is outside any repository, has no controlling terminal, and has no tainted directory in its search paths.
func (c *Checker) RunHelper(ctx context.Context, input, name string, args ...string) (string, error) {
	path := c.FindExecutable(name)
	if path == "" {
		return "", errors.New(name + " is not installed outside the sandbox's reach")
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = pathutil.Separator
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	cmd.Env = c.buildHelperEnv()
	startInNewSession(cmd)
	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // a helper may start a daemon that inherits its output
		return stdout.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("the credential helper gave no answer in %s; its keychain may be locked", helperTimeout)
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
	firstLine = firstLine[:min(len(firstLine), maxStderrBytes)]
	return "", fmt.Errorf("the credential helper failed or has none: %s", cmp.Or(firstLine, err.Error()))
}

func (c *Checker) buildHelperEnv() []string {
	isUntrusted := func(directory string) bool { return !c.IsTrustedPath(directory) }
	environ := slices.DeleteFunc(slices.Clone(c.host.Environ), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		if name == "GIT_DIR" || name == "GIT_COMMON_DIR" || name == "GIT_WORK_TREE" {
			return true
		}
		loadsCode := slices.Contains(ToolVariables, name) || strings.HasPrefix(name, "LD_")
		return loadsCode && slices.ContainsFunc(filepath.SplitList(value), isUntrusted)
	})
	trustedDirectories := slices.DeleteFunc(filepath.SplitList(c.host.Getenv("PATH")), isUntrusted)
	return append(environ, "PATH="+strings.Join(trustedDirectories, string(filepath.ListSeparator)),
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never", "GH_PROMPT_DISABLED=1")
}
