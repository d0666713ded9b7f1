package hostenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/hostenv/xdg"
	"github.com/sluice/sluice/policy/pathutil"
)

// ExpandVariables replaces $VAR and ${VAR} in text, and "$$" with a dollar sign. An empty variable is an error.
func (h *Host) ExpandVariables(text string) (string, error) {
	var err error
	text = os.Expand(text, func(name string) string {
		if name == "$" {
			return name
		}
		if h.variables[name] == "" {
			err = fmt.Errorf("$%s is not set", name)
		}
		return h.variables[name]
	})
	return text, err
}

// Abs makes path absolute, relative to baseDir or, after "~", to the home directory.
// It keeps "..", whose meaning depends on symlinks.
func (h *Host) Abs(path, baseDir string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return h.unresolvedHome + path[1:]
	case filepath.IsAbs(path):
		return path
	}
	return baseDir + pathutil.Separator + path
}

// Abbreviate replaces the home directory at the start of path with "~".
func (h *Host) Abbreviate(path string) string {
	if h.Home != pathutil.Separator && pathutil.Within(path, h.Home) {
		return "~" + filepath.ToSlash(path[len(h.Home):])
	}
	return path
}

// ExpandPath converts a path from a setting or a flag to an absolute path, relative to baseDir.
func (h *Host) ExpandPath(text, baseDir string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("expected a path, not an empty string")
	case strings.ContainsRune(text, 0):
		return "", errors.New("a path cannot contain a NUL byte")
	case strings.HasPrefix(text, "~") && text != "~" && text[1] != '/':
		return "", errors.New("only ~ and ~/ are expanded; write the path in full")
	}
	path, err := h.ExpandVariables(text)
	if err != nil {
		return "", err
	}
	path = h.Abs(path, baseDir)
	// Brackets and braces also occur in real names, such as a web framework's
	// "[id]" directories, so they count as a pattern only if no such path exists.
	literal := strings.ReplaceAll(text, "${", "")
	if strings.ContainsAny(literal, "*?") || (strings.ContainsAny(literal, "[{") && !pathutil.Resolve(path).Exists) {
		return "", errors.New("wildcards are only for denied, read-only and masked paths; name each path, or its directory")
	}
	return path, nil
}

// ExpandTemplate expands a path from sluice's built-in tables. The template is absolute, or starts with "~", an XDG
// directory ($CACHE, $CONFIG, $DATA, $STATE) or a variable. The result is "" if that variable is not an absolute path.
func (h *Host) ExpandTemplate(template string) string {
	prefix, suffix, _ := strings.Cut(template, "/")
	switch prefix {
	case "":
		return template
	case "~":
		prefix = h.unresolvedHome
	case "$CACHE":
		prefix = h.cacheHome()
	case "$CONFIG":
		prefix = h.configHome()
	case "$DATA":
		prefix = h.xdgBaseDir("XDG_DATA_HOME", ".local/share")
	case "$STATE":
		prefix = h.stateHome()
	default:
		prefix, _, _ = strings.Cut(h.variables[prefix[1:]], string(filepath.ListSeparator))
		if !filepath.IsAbs(prefix) {
			return ""
		}
	}
	return filepath.Join(prefix, suffix)
}

func (h *Host) xdgBaseDir(variable, defaultDir string) string {
	return xdg.SelectBaseDir(h.variables[variable], h.unresolvedHome, defaultDir)
}

func (h *Host) configHome() string { return h.xdgBaseDir("XDG_CONFIG_HOME", ".config") }
func (h *Host) stateHome() string  { return h.xdgBaseDir(xdg.StateVariable, xdg.StateDefault) }

func (h *Host) cacheHome() string {
	if h.System == Darwin {
		return h.xdgBaseDir("XDG_CACHE_HOME", "Library/Caches")
	}
	return h.xdgBaseDir("XDG_CACHE_HOME", ".cache")
}
