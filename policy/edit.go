package policy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/policy/lockwait"
	"github.com/sluice/sluice/policy/pathglob"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Scope is a settings file that sluice writes.
type Scope int

// The scopes.
const (
	UserScope Scope = iota
	ProjectScope
)

// Source returns the settings file of scope.
func (p *Policy) Source(scope Scope) settings.Source {
	if scope == ProjectScope {
		return settings.Source{Origin: settings.FromProject, Name: filepath.Join(p.Project.Root, ProjectFile)}
	}
	return settings.Source{Origin: settings.FromUser, Name: p.Host.SettingsFile()}
}

// ReadStored returns the settings in the file of scope.
func (p *Policy) ReadStored(scope Scope) (*settings.Settings, error) {
	var stored settings.Settings
	_, parsed, err := p.readScope(scope)
	if err == nil {
		stored.Add(parsed.Entries...)
	}
	return &stored, err
}

func (p *Policy) readScope(scope Scope) ([]byte, *settings.Document, error) {
	source := p.Source(scope)
	data, err := readSettings(source)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	parsed, err := settings.Parse(data, source)
	return data, parsed, err
}

// Edit applies edits to the settings file of scope, atomically and keeping its comments.
// A project file that was trusted, or that Edit creates, is trusted afterwards.
func (p *Policy) Edit(scope Scope, edits ...settings.Edit) error {
	if err := os.MkdirAll(p.Host.StateDir(), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(p.Host.StateDir(), "settings.lock"))
	if err := lockwait.Acquire(context.Background(), lock.Path(), lockwait.Timeout, lock.TryLock); err != nil {
		return err
	}
	defer lock.Close()
	oldText, parsed, err := p.readScope(scope)
	if err != nil {
		return err
	}
	constraints, err := loadConstraints(p.Host)
	if err != nil {
		return err
	}
	for _, edit := range edits {
		if err := constraints.CheckEdit(edit); err != nil {
			return err
		}
		parsed, err = parsed.Apply(edit, p.validateEdit)
		if err != nil {
			return err
		}
	}
	newText := parsed.Format()
	if bytes.Contains(oldText, []byte("\r\n")) {
		newText = bytes.ReplaceAll(newText, []byte("\n"), []byte("\r\n"))
	}
	mode := fs.FileMode(0o600)
	if scope == ProjectScope {
		mode = 0o644
	}
	path := pathutil.Resolve(parsed.Source.Name).Path
	if err := pathutil.WriteFileAtomically(path, newText, mode, pathutil.KeepMode); err != nil {
		return err
	}
	if scope == ProjectScope && (oldText == nil || p.Host.IsTrusted(p.Project.Root, oldText)) {
		return p.Trust(newText)
	}
	return nil
}

// validateEdit rejects a value that would make the next [Load] fail.
func (p *Policy) validateEdit(edit settings.Edit) error {
	if edit.Op == settings.OpRemove {
		return nil
	}
	source := settings.Source{Origin: settings.FromFlag, Name: "cannot save"}
	return newValidator(p.Host)(settings.Entry{Key: edit.Key, Text: edit.Value, Source: source})
}

// PathValues returns the values to store under key for the path text that the user typed: the path in the form that
// the file of scope needs and, if a grant names a symlink, its target.
func (p *Policy) PathValues(scope Scope, key settings.Key, text string) ([]string, error) {
	// Leading whitespace would end up inside the stored path, where " ~/x" no longer means the home directory.
	if !pathutil.Exists(p.Host.Abs(text, p.Host.Dir)) {
		text = textutil.TrimInvisible(text)
	}
	if pathglob.IsOnlyPattern(p.Host, settings.Entry{Key: key, Text: text}) {
		return []string{text}, nil
	}
	path, err := p.Host.ExpandPath(text, p.Host.Dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %q: %w", key.ShortName(), text, err)
	}
	values := []string{p.formatPath(scope, filepath.Clean(path))}
	if strings.Contains(text, "$") && !strings.Contains(text, "$$") {
		values[0] = text
	}
	resolved, isTrusted := p.newTaintChecker().ResolveDiscovered(path)
	isSymlink := slices.ContainsFunc(resolved.Links, pathutil.Link.IsLastComponent)
	if key != settings.DeniedPaths && isTrusted && resolved.Exists && isSymlink {
		values = append(values, p.formatPath(scope, resolved.Path))
	}
	return values, nil
}

// formatPath returns the text for an absolute path in the file of scope.
func (p *Policy) formatPath(scope Scope, path string) string {
	relativePath, err := filepath.Rel(p.Project.Root, path)
	if err == nil && scope == ProjectScope && pathutil.Within(path, p.Project.Root) {
		return settings.EscapePath(relativePath)
	}
	return p.Host.Abbreviate(settings.EscapePath(path))
}

// SaveScope returns the file in which to save the fix for a destination: the one that contains the deciding
// rule. In another file, a first allowedHosts entry would turn an unrestricted policy into an allowlist.
func (p *Policy) SaveScope(verdict settings.Verdict) (Scope, error) {
	switch {
	case verdict.Source.IsSingleRun():
		return 0, errors.New("it is denied by this run's own rules: " + verdict.Why())
	case verdict.Source.Origin != settings.FromProject:
		return UserScope, nil
	case !p.Project.Trusted:
		return 0, &textutil.HintError{
			Err:  fmt.Errorf("it is denied by a project file that is not trusted: %s", verdict.Why()),
			Hint: "read the file, and then run sluice trust",
		}
	}
	return ProjectScope, nil
}
