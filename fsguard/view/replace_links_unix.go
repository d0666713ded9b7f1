//go:build unix

package view

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/hardlink"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// listNamesToReplace returns the host paths that must get the new content of the file old, which a command sees at
// path and the host has at hostPath. It fails if that would break a hard link that no package manager made.
func (v *View) listNamesToReplace(path, hostPath, home string, old *os.File) ([]string, error) {
	var status unix.Stat_t
	err := unix.Fstat(int(old.Fd()), &status)
	if err != nil {
		return nil, err
	}
	_, grant, _ := v.files.Paths.Lookup(path)
	// A write through an overlay also copies only one name to the upper layer.
	if status.Nlink < 2 || grant.Backing == pathrule.BackingOverlay {
		return []string{hostPath}, nil
	}
	project := v.findProject(path, home, grant)
	names, err := hardlink.FindNames(context.Background(), project, &status)
	if err != nil {
		return nil, err
	}
	if len(names) != int(status.Nlink) || !slices.Contains(names, hostPath) {
		if hardlink.IsInstalledFile(hostPath, home) {
			return []string{hostPath}, nil
		}
		return nil, fmt.Errorf("the file has a hard link outside %s, which replacing it would break", project)
	}
	for _, name := range names {
		if grant.Backing == pathrule.BackingHost && v.files.Paths.Level(name) != pathrule.ReadWrite {
			return nil, fmt.Errorf("the file has a hard link in %s that the sandbox cannot write", project)
		}
	}
	return names, nil
}

// findProject returns the host directory in which to search for the other names of path.
func (v *View) findProject(path, home string, grant *pathrule.Rule) string {
	if grant.Backing != pathrule.BackingHost {
		return grant.Store
	}
	fallback := grant.Path
	if pathutil.Within(home, fallback) {
		fallback = filepath.Dir(path)
		if pathutil.Within(path, v.files.Dir) {
			fallback = v.files.Dir
		}
	}
	return hardlink.FindProject(filepath.Dir(path), home, fallback)
}
