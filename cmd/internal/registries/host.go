package registries

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/textutil"
)

const queryTimeout = 30 * time.Second

// PathChecker knows which paths a sandboxed command could have written.
type PathChecker interface {
	FindExecutable(name string) string
	IsTrustedPath(path string) bool
}

// Host is the machine on which package managers are queried.
type Host struct {
	Env   *hostenv.Host
	Paths PathChecker
}

// listTrustedVariables returns the environment without the variables that mention an untrusted path, such as a
// CARGO_HOME in the project. PATH loses only its untrusted directories.
func (h Host) listTrustedVariables() []string {
	isUntrusted := func(path string) bool { return !h.Paths.IsTrustedPath(path) }
	isSeparator := func(c rune) bool { return c == filepath.ListSeparator || strings.ContainsRune(`=,"' `, c) }
	environ := slices.DeleteFunc(slices.Clone(h.Env.Environ), func(pair string) bool {
		_, value, _ := strings.Cut(pair, "=")
		// A path with a space is only in the first list, and one in an option only in the second.
		words := slices.Concat(filepath.SplitList(value), strings.FieldsFunc(value, isSeparator))
		return slices.ContainsFunc(words, func(word string) bool { return filepath.IsAbs(word) && isUntrusted(word) })
	})
	directories := slices.DeleteFunc(filepath.SplitList(h.Env.Getenv("PATH")), isUntrusted)
	return append(environ, "PATH="+strings.Join(directories, string(filepath.ListSeparator)))
}

// getVariable returns the value that a package manager sees.
func (h Host) getVariable(name string) string {
	for _, pair := range slices.Backward(h.listTrustedVariables()) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// expandPath expands a path that starts with ~, $XDG_CONFIG_HOME or $CARGO_HOME.
func (h Host) expandPath(path string) string {
	base, rest, _ := strings.Cut(path, "/")
	defaults := map[string]string{"$XDG_CONFIG_HOME": ".config", "$CARGO_HOME": ".cargo"}
	return filepath.Join(cmp.Or(h.getVariable(base[1:]), filepath.Join(h.Env.Home, defaults[base])), rest)
}

// checkConfigFiles rejects a file with which a sandboxed command could choose the rules, or a program to run.
func (h Host) checkConfigFiles(paths []string) error {
	for _, path := range paths {
		path = h.expandPath(path)
		if _, err := os.Lstat(path); err == nil && !h.Paths.IsTrustedPath(path) {
			return fmt.Errorf("a sandboxed command could have written %s", path)
		}
	}
	return nil
}

// readConfigFile returns the decoded text of path, or "" if it does not exist.
func (h Host) readConfigFile(path string) (string, error) {
	data, err := os.ReadFile(h.expandPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(textutil.DecodeText(data)), err
}

// query runs one package manager.
type query struct {
	host    Host
	program string
	// directory is the working directory. The default is the root, where no project configures the program.
	directory string
	// variables are added to the environment.
	variables []string
}

// run returns the program's standard output and standard error, even if it fails.
func (q *query) run(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var stdoutBuffer, stderrBuffer bytes.Buffer
	command := exec.CommandContext(ctx, q.program, args...)
	command.Dir = cmp.Or(q.directory, string(filepath.Separator))
	command.Stdout = &stdoutBuffer
	command.Stderr = &stderrBuffer
	command.WaitDelay = time.Second
	// No version manager may download a toolchain, and no option may load a module by a relative name.
	command.Env = slices.Concat(q.host.listTrustedVariables(), q.variables, []string{
		"GOTOOLCHAIN=local", "COREPACK_ENABLE_NETWORK=0", "RUSTUP_AUTO_INSTALL=0", "UV_PYTHON_DOWNLOADS=never",
		"NODE_OPTIONS=", "BUN_OPTIONS=", "RUBYOPT=", "PYTHONPATH=", "NO_COLOR=1", "FORCE_COLOR=0",
	})
	if err = command.Run(); err != nil {
		// The output is omitted, because it may contain a credential.
		err = fmt.Errorf("%s %s: %w", q.program, args[0], cmp.Or(ctx.Err(), err))
	}
	return stdoutBuffer.String(), stderrBuffer.String(), err
}

// findInOutput runs the program, and returns the values that pattern selects from its standard output.
func (q *query) findInOutput(ctx context.Context, pattern string, args ...string) ([]string, error) {
	output, _, err := q.run(ctx, args...)
	if err != nil {
		return nil, err
	}
	return findValues(pattern, output), nil
}

// createTempDirectory creates a directory with files, which the caller removes. It is not in the system's temporary
// directory, because programs read configuration from every parent directory.
func (h Host) createTempDirectory(files map[string]string) (string, error) {
	if err := os.MkdirAll(h.Env.StateDir(), 0o700); err != nil {
		return "", err
	}
	directory, err := os.MkdirTemp(h.Env.StateDir(), "registries-")
	if err != nil {
		return "", err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			return "", errors.Join(err, os.RemoveAll(directory))
		}
	}
	return directory, nil
}
