package fsguard

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
)

// redirectGitFiles mounts a symlink to a private copy over each redirected configuration file and index.
func (p *planner) redirectGitFiles() error {
	for _, gitDir := range slices.Sorted(maps.Keys(p.privateCopies.ConfigDirs)) {
		if err := p.redirectGitConfig(gitDir); err != nil {
			return fmt.Errorf("cannot protect the configuration of %s: %w", gitDir, err)
		}
	}
	for path, privateName := range p.privateCopies.Indexes {
		p.addRedirect(path, privateName)
	}
	return nil
}

// redirectGitConfig replaces the read-only mount on the configuration of gitDir with a symlink to a private copy.
func (p *planner) redirectGitConfig(gitDir string) error {
	configPath := filepath.Join(gitDir, gitrepo.ConfigFile)
	if readOnly := p.mounts[configPath]; readOnly == nil || readOnly.Op != mount.Bind {
		return nil // a rule of the user's hides it
	}
	mountPoint := filepath.Join(gitDir, quarantine.RedirectDir)
	blocker, err := p.stubs.Acquire(mountPoint, pathrule.DirPlaceholder)
	info, statErr := os.Lstat(mountPoint)
	if err != nil || blocker != "" || statErr != nil || !info.IsDir() {
		return err // the file stays read-only
	}
	p.addMount(mount.Step{Path: mountPoint, Source: p.privateCopies.ConfigDirs[gitDir]})
	p.addRedirect(configPath, quarantine.RedirectTarget)
	return nil
}

func (p *planner) addRedirect(path, target string) {
	p.addMount(mount.Step{Op: mount.Redirect, Path: path, Source: target, ReadOnly: true, Watch: path})
}

// appendPrivateHooks appends the mount that lies under the read-only mount at path, if path is a hooks directory
// with a private copy. If the host replaces the directory, the new one is mounted read-only.
func (p *planner) appendPrivateHooks(steps []mount.Step, path string) []mount.Step {
	privateDir, found := p.privateCopies.HookDirs[path]
	if !found {
		return steps
	}
	return append(steps, mount.Step{Path: path, Source: privateDir, Watch: path})
}
