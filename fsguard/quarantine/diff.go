package quarantine

import (
	"io/fs"
	"path/filepath"

	"github.com/sluice/sluice/fsguard/internal/patch"
	"github.com/sluice/sluice/policy/gitrepo"
)

// FormatDiff returns the change as a Git diff, with its path relative to root.
func (r *Record) FormatDiff(root string) string {
	name, err := filepath.Rel(root, r.Path)
	if err != nil {
		name = r.Path
	}
	diff := patch.Diff{Name: name, Before: r.Before.toVersion(), After: r.After.toVersion()}
	return diff.Format(patch.AsText, gitrepo.SHA1)
}

func (e Entry) toVersion() *patch.Version {
	switch {
	case e.Type == Absent:
		return nil
	case e.Type == Symlink:
		return &patch.Version{Mode: fs.ModeSymlink, Content: e.Content}
	case e.IsExecutable():
		return &patch.Version{Mode: fs.ModePerm, Content: e.Content}
	}
	return &patch.Version{Content: e.Content}
}
