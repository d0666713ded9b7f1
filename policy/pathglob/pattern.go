// Package pathglob parses the patterns in deniedPaths, readonlyPaths and maskedPaths, and finds the paths that match.
// It is not a supported API.
package pathglob

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	exceptionPrefix = "!"
	anyDepth        = "**"
)

var getVariableRegexp = textutil.LazyRegexp(`\$\{[^}]*\}`)

func hasMetacharacter(text string) bool {
	return strings.ContainsAny(text, "*?[{") && strings.ContainsAny(getVariableRegexp().ReplaceAllString(text, ""), "*?[{")
}

// IsPattern reports whether entry is a pattern or an exception. One whose only metacharacters are brackets or braces
// may be the name of a file too.
func IsPattern(entry settings.Entry) bool {
	takesPatterns := entry.Key.IsPaths() && entry.Key != settings.ReadWritePaths
	return takesPatterns && (IsException(entry) || hasMetacharacter(entry.Text))
}

// IsException reports whether entry, which is a pattern, excludes paths from the other patterns of its list.
func IsException(entry settings.Entry) bool {
	return strings.HasPrefix(textutil.TrimInvisible(entry.Text), exceptionPrefix)
}

// Pattern matches paths under a directory.
type Pattern struct {
	// Dir is absolute and free of symlinks.
	Dir string
	// Glob is relative to Dir.
	Glob    string
	OnlyDir bool
}

// Parse parses entry, which is relative to baseDir. A relative pattern without a slash matches at any depth.
func Parse(host *hostenv.Host, entry settings.Entry, baseDir string) (Pattern, error) {
	text := strings.TrimPrefix(textutil.TrimInvisible(entry.Text), exceptionPrefix)
	text, onlyDir := strings.CutSuffix(text, "/")
	if text == "" {
		return Pattern{}, errors.New("an exception needs a pattern")
	}
	components := strings.Split(text, "/")
	if len(components) == 1 {
		components = []string{anyDepth, text}
	}
	globIndex := slices.IndexFunc(components, hasMetacharacter)
	if globIndex < 0 {
		globIndex = len(components) - 1
	}
	dir, dirErr := host.ExpandPath(strings.Join(append(components[:globIndex:globIndex], "."), "/"), baseDir)
	glob, globErr := host.ExpandVariables(strings.Join(components[globIndex:], "/"))
	switch err := errors.Join(dirErr, globErr); {
	case err != nil:
		return Pattern{}, err
	case !doublestar.ValidatePattern(glob):
		return Pattern{}, errors.New(`the pattern has an unclosed bracket or brace; write \[ or \{ for the character`)
	case glob != filepath.ToSlash(filepath.Clean(glob)) || slices.Contains(components[globIndex:], ".."):
		return Pattern{}, errors.New("a pattern cannot have an empty component, . or .. after a wildcard")
	}
	return Pattern{Dir: pathutil.Resolve(dir).Path, Glob: glob, OnlyDir: onlyDir}, nil
}

// IsRecursive reports whether p can match at any depth.
func (p Pattern) IsRecursive() bool { return strings.Contains(p.Glob, anyDepth) }

// Match reports whether p matches path, which is absolute and clean. It never matches p.Dir.
func (p Pattern) Match(path string, isDir bool) bool {
	if len(path) <= len(p.Dir) || (p.OnlyDir && !isDir) || !pathutil.Within(path, p.Dir) {
		return false
	}
	// Most patterns test only the last component, which is far quicker.
	if nameGlob, isAtAnyDepth := strings.CutPrefix(
		p.Glob,
		anyDepth+"/",
	); isAtAnyDepth &&
		!strings.Contains(nameGlob, "/") {
		return doublestar.MatchUnvalidated(nameGlob, filepath.Base(path))
	}
	return doublestar.MatchUnvalidated(p.Glob, strings.TrimPrefix(path[len(p.Dir):], "/"))
}

// CheckEntry returns an error unless entry is a valid path or pattern.
func CheckEntry(host *hostenv.Host, entry settings.Entry) error {
	if IsOnlyPattern(host, entry) {
		_, err := Parse(host, entry, host.Dir)
		return err
	}
	_, err := host.ExpandPath(entry.Text, entry.Source.BaseDir(host.Dir))
	return err
}

// IsOnlyPattern reports whether entry is a pattern that is not also a path. Such an entry grants nothing.
func IsOnlyPattern(host *hostenv.Host, entry settings.Entry) bool {
	_, err := host.ExpandPath(entry.Text, entry.Source.BaseDir(host.Dir))
	return IsPattern(entry) && (err != nil || IsException(entry))
}
