package settings

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

// Origin is the kind of source that a rule comes from.
type Origin string

// The origins of rules.
const (
	FromDefault     Origin = "default"
	FromSystem      Origin = "system"
	FromProtection  Origin = "protection"
	FromWorkingDir  Origin = "working directory"
	FromGit         Origin = "Git"
	FromTool        Origin = "developer tools"
	FromUser        Origin = "user settings"
	FromProject     Origin = "project settings"
	FromFile        Origin = "--settings"
	FromFlag        Origin = "flag"
	FromAgent       Origin = "agent profile"
	FromEnvironment Origin = "environment"
	FromManaged     Origin = "managed"
)

// Source identifies the origin of a rule or a setting.
type Source struct {
	Origin Origin `json:"origin"`
	// Name is the settings file, the flag or the tool.
	Name string `json:"name,omitempty"`
	Line int    `json:"line,omitempty"`
}

func (s Source) String() string {
	switch {
	case s.Origin == FromFlag:
		return s.Name
	case s.Line > 0:
		return string(s.Origin) + " " + s.Position()
	case s.Name != "":
		return string(s.Origin) + ": " + s.Name
	}
	return string(s.Origin)
}

// Label returns the source in parentheses, to follow a value or a reason.
func (s Source) Label() string {
	if s.Origin == FromManaged {
		return "(managed) " + s.Position()
	}
	return "(" + s.String() + ")"
}

// Position returns the name and, if known, the line number, as NAME:LINE.
func (s Source) Position() string {
	if s.Line > 0 {
		return s.Name + ":" + strconv.Itoa(s.Line)
	}
	return s.Name
}

// Error is an invalid setting or flag.
type Error struct {
	Source Source
	Err    error
}

func (e *Error) Error() string { return e.Source.Position() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [Error] at the source.
func (s Source) Errorf(format string, args ...any) error {
	return &Error{s, fmt.Errorf(format, args...)}
}

// BaseDir returns the directory that the source's relative paths start from.
func (s Source) BaseDir(workingDir string) string {
	if s.Origin == FromProject {
		return filepath.Dir(s.Name)
	}
	return workingDir
}

// Origins lists the origins by increasing precedence. Settings are loaded in this order, and reports follow it.
var Origins = []Origin{
	FromDefault, FromEnvironment, FromSystem, FromWorkingDir, FromGit, FromTool,
	FromUser, FromProject, FromFile, FromFlag, FromAgent, FromManaged, FromProtection,
}

// Precedence returns the origin's index in [Origins].
func (o Origin) Precedence() int { return slices.Index(Origins, o) }

// IsUserDefined reports whether the rule comes from the user's settings or flags, and not from sluice or an
// administrator.
func (s Source) IsUserDefined() bool {
	return s.Origin == FromUser || s.Origin == FromProject || s.IsSingleRun()
}

// IsSingleRun reports whether the rule comes from the command line, and so applies to one run only.
func (s Source) IsSingleRun() bool { return s.Origin == FromFile || s.Origin == FromFlag }
