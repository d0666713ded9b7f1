// Package hostenv describes the host on which a policy is resolved: its environment variables, its home and XDG
// directories, and the layout of sluice's state directory. It is not a supported API.
package hostenv

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// Darwin is the [Host.System] of macOS.
const Darwin = "darwin"

// Host is a snapshot of the environment. No other part of the policy reads the process's environment.
type Host struct {
	// Dir is the working directory and Home the home directory, both without symlinks.
	Dir, Home string
	Environ   []string
	// System is the operating system, as a value of GOOS.
	System string
	// TmpDir and VarTmpDir are the shared temporary directories, which each project has private replacements for.
	TmpDir, VarTmpDir string
	// ManagedDir is the directory of the administrator's settings files.
	ManagedDir string
	// SystemConfigDir is a directory that root owns. Managed files must have the same owner.
	SystemConfigDir string

	unresolvedHome string // $HOME with its symlinks
	variables      map[string]string
}

// New describes the host for the working directory dir and the environment environ.
// An empty dir and a nil environ select those of the process.
func New(dir string, environ []string) (*Host, error) {
	if environ == nil {
		environ = os.Environ()
	}
	h := &Host{
		Environ:         environ,
		System:          runtime.GOOS,
		TmpDir:          "/tmp",
		VarTmpDir:       "/var/tmp",
		ManagedDir:      "/etc/sluice",
		SystemConfigDir: "/etc",
		variables:       make(map[string]string, len(environ)),
	}
	if h.System == Darwin {
		h.ManagedDir = "/Library/Application Support/sluice"
	}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		h.variables[name] = value
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		h.Dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("the working directory is gone or unreadable: %w", err)
	}
	h.unresolvedHome = filepath.Clean(h.variables["HOME"])
	if !filepath.IsAbs(h.unresolvedHome) {
		account, err := user.Current()
		if err != nil {
			return nil, &textutil.HintError{Err: errors.New("cannot determine the home directory"), Hint: "set HOME"}
		}
		h.unresolvedHome = account.HomeDir
	}
	h.Home = pathutil.Resolve(h.unresolvedHome).Path
	return h, nil
}

// Getenv returns the value of an environment variable, or "" if it is unset.
func (h *Host) Getenv(name string) string { return h.variables[name] }

// LookupEnv returns the value of an environment variable and whether it is set.
func (h *Host) LookupEnv(name string) (value string, isSet bool) {
	value, isSet = h.variables[name]
	return value, isSet
}

// CopyVariables returns the environment variables in a new map.
func (h *Host) CopyVariables() map[string]string { return maps.Clone(h.variables) }

// HasMounts reports whether the sandbox has a mount namespace. Without one, a rule can only expose the host's own path.
func (h *Host) HasMounts() bool { return h.System != Darwin }

// ContainsHome reports whether dir is the home directory or an ancestor of it, and so too broad to grant implicitly.
func (h *Host) ContainsHome(dir string) bool { return pathutil.Within(h.Home, dir) }

// IsOnWindowsDrive reports whether dir is on a Windows drive under WSL. Programs there run outside any sandbox.
func (h *Host) IsOnWindowsDrive(dir string) bool {
	suffix, isMounted := strings.CutPrefix(dir+"/", "/mnt/")
	isWSL := h.variables["WSL_DISTRO_NAME"] != "" || h.variables["WSL_INTEROP"] != ""
	return isWSL && isMounted && strings.Index(suffix, "/") == 1
}
