//go:build unix

package fsguard

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/fsguard/store"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
)

// Staged is a file policy made ready on a host that has no mounts, where generated files are real ones.
type Staged struct {
	// Profile is the path of the profile, which the command cannot read or write.
	Profile string

	commandDir string
	state      *store.Project
}

// Stage writes the command's generated files and its profile.
func Stage(host *hostenv.Host, files *policy.Resolved, profile string) (*Staged, error) {
	state, err := store.OpenProject(host, files)
	if err != nil {
		return nil, err
	}
	staged := &Staged{
		Profile:    filepath.Join(files.GeneratedDir, "profile.sb"),
		commandDir: files.GeneratedDir,
		state:      state,
	}
	err = nofollow.ReplaceWithUmask(staged.Profile, []byte(profile), 0o700)
	for _, rule := range files.Paths.Rules() {
		if rule.Backing == pathrule.BackingGenerated {
			err = errors.Join(err, nofollow.ReplaceWithUmask(rule.Path, []byte(rule.Content), 0o700))
		}
	}
	if err != nil {
		return nil, errors.Join(err, staged.Close())
	}
	return staged, nil
}

// Close removes the files.
func (s *Staged) Close() error {
	defer s.state.Close()
	return os.RemoveAll(s.commandDir)
}
