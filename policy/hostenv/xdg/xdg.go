// Package xdg locates the XDG base directories. It has few imports, because sluice-sh starts for every command.
// It is not a supported API.
package xdg

import "path/filepath"

// The names of sluice's state: its variable and default, its subdirectory there, and that of the sessions' sockets.
const (
	StateVariable = "XDG_STATE_HOME"
	StateDefault  = ".local/state"
	ProgramName   = "sluice"
	SessionsName  = "sessions"
)

// SelectBaseDir returns value, that of an XDG variable, or else defaultDir in home.
// The specification says to ignore a variable that is a relative path.
func SelectBaseDir(value, home, defaultDir string) string {
	if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(home, defaultDir)
}

// FindStateDir returns sluice's state directory, or "" if the variables do not determine it.
func FindStateDir(getenv func(string) string) string {
	baseDir := SelectBaseDir(getenv(StateVariable), getenv("HOME"), StateDefault)
	if !filepath.IsAbs(baseDir) {
		return ""
	}
	return filepath.Join(baseDir, ProgramName)
}
