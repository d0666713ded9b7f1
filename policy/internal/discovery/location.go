package discovery

import (
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
)

// baseKind is the type of directory to which a pathRef is relative.
type baseKind int

const (
	// baseDirectory is the root, the home directory or an XDG base directory.
	baseDirectory baseKind = iota
	// baseExisting is like baseDirectory, but the reference applies only if its path exists.
	baseExisting
	// baseVariable is the value of an environment variable.
	baseVariable
	// baseSetting is the value of a setting in one of the tool's trusted configuration files.
	baseSetting
)

// pathRef is a path in one of this package's tables.
type pathRef struct {
	kind baseKind
	// base is a path template of package hostenv, the name of a variable or the name of a setting.
	base   string
	suffix string
}

// The compiler evaluates these constructors, so the tables need no initialization at run time.

func newAbsolutePathRef(path string) pathRef { return pathRef{baseDirectory, path, ""} }
func inHome(suffix string) pathRef           { return pathRef{baseDirectory, "~", suffix} }
func inCache(suffix string) pathRef          { return pathRef{baseDirectory, "$CACHE", suffix} }
func inConfig(suffix string) pathRef         { return pathRef{baseDirectory, "$CONFIG", suffix} }
func inData(suffix string) pathRef           { return pathRef{baseDirectory, "$DATA", suffix} }
func inState(suffix string) pathRef          { return pathRef{baseDirectory, "$STATE", suffix} }
func inVariable(name, suffix string) pathRef { return pathRef{baseVariable, name, suffix} }
func inSetting(name, suffix string) pathRef  { return pathRef{baseSetting, name, suffix} }
func fromVariable(name string) pathRef       { return pathRef{baseVariable, name, ""} }
func fromSetting(name string) pathRef        { return pathRef{baseSetting, name, ""} }

// inExisting returns suffix in the directory that template names, for a tool that uses it only if it exists.
func inExisting(template, suffix string) pathRef { return pathRef{baseExisting, template, suffix} }

// expand returns the absolute path, or "" if the base is not set to an absolute path. configs can be nil.
func (r pathRef) expand(host *hostenv.Host, configs trustedConfigs) string {
	var base string
	switch r.kind {
	case baseDirectory:
		base = host.ExpandTemplate(r.base)
	case baseExisting:
		if path := host.ExpandTemplate(r.base); pathutil.Exists(path) {
			base = path
		}
	case baseVariable:
		base = host.ExpandTemplate("$" + r.base)
	case baseSetting:
		base = expandConfiguredPath(host, configs.lookupValue(r.base))
	}
	if base == "" || (r.suffix == "" && r.kind != baseSetting) {
		return base
	}
	return filepath.Join(base, r.suffix)
}

// expandConfiguredPath expands the value of a tool's setting. It returns "" unless the result is an absolute path.
func expandConfiguredPath(host *hostenv.Host, value string) string {
	path, err := host.ExpandVariables(strings.Replace(value, "${user.home}", "~", 1))
	if err != nil || (!filepath.IsAbs(path) && !strings.HasPrefix(path, "~/")) {
		return ""
	}
	return host.Abs(path, "")
}

// location lists the paths at which a tool looks for one file or directory, in the tool's order of precedence.
type location []pathRef

// expand returns the first path whose base is set, or "".
func (l location) expand(host *hostenv.Host, configs trustedConfigs) string {
	for _, ref := range l {
		if path := ref.expand(host, configs); path != "" {
			return path
		}
	}
	return ""
}
