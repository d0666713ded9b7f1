package resolution

import (
	"path/filepath"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

// Protect restricts path to rule.Level inside any grant, unless a user-defined grant names exactly that path.
func (c *Context) Protect(path string, rule pathrule.Rule) {
	c.Paths.AddProtection(c.Resolve(path), rule)
}

// GrantReadOnly adds a read-only default grant of a discovered path, if it exists.
func (c *Context) GrantReadOnly(path string, source settings.Source) {
	target, isSafe := c.Taint.ResolveDiscovered(path)
	if isSafe && target.Exists {
		c.Paths.AddDefaultGrant(target, pathrule.Rule{Level: pathrule.ReadOnly, Source: source})
	}
}

// GrantContent adds a default grant that has content in place of the discovered file path, and reports whether it did.
// Without mounts it grants the host's file, so on macOS the caller must know that the file has no secret.
func (c *Context) GrantContent(path, content string, source settings.Source) bool {
	target, isSafe := c.Taint.ResolveDiscovered(path)
	if !isSafe {
		return false
	}
	if !c.Host.HasMounts() {
		return c.Paths.AddDefaultGrant(target, pathrule.Rule{Level: pathrule.ReadOnly, Source: source})
	}
	return c.Paths.AddDefaultGrant(target, *newGeneratedFile(target.Path, content, source))
}

// ReplaceFile mounts content over path, which is an existing file or symlink. Without mounts it does nothing.
func (c *Context) ReplaceFile(path, content string, source settings.Source) {
	if c.Exists(path) && c.Host.HasMounts() {
		path = filepath.Join(c.Resolve(filepath.Dir(path)).Path, filepath.Base(path))
		c.Paths.SetGrant(newGeneratedFile(path, content, source))
	}
}

// AddGeneratedFile adds the read-only file name to c.GeneratedDir, and returns its path.
func (c *Context) AddGeneratedFile(name, content string) string {
	path := filepath.Join(c.GeneratedDir, name)
	c.Paths.SetGrant(newGeneratedFile(path, content, settings.Source{Origin: settings.FromSystem}))
	return path
}

func newGeneratedFile(path, content string, source settings.Source) *pathrule.Rule {
	return &pathrule.Rule{
		Path:    path,
		Level:   pathrule.ReadOnly,
		Source:  source,
		Backing: pathrule.BackingGenerated,
		Content: content,
	}
}
