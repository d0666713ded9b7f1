//go:build unix

package quarantine

import (
	"os"
	"path/filepath"

	"github.com/sluice/sluice/policy"
)

// findSettingsTarget returns the target of the project's settings file, or nil.
func (m *Monitor) findSettingsTarget() *target {
	for _, t := range m.state.ProjectFiles {
		if t.Path == filepath.Join(m.state.Scope.Project, policy.ProjectFile) {
			return t
		}
	}
	return nil
}

func (m *Monitor) pinPath(t *target) string {
	return filepath.Join(m.host.PinnedSettingsDir(t.Path), filepath.Base(m.journal.path))
}

// pinSettings keeps a copy of the project's settings file while the command can change it. Runs that start
// meanwhile apply its restrictions, so the command cannot widen their policy before its change is reverted.
func (m *Monitor) pinSettings() error {
	t := m.findSettingsTarget()
	if t == nil || t.Mounted || t.Baseline[t.Path].Type != RegularFile {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(m.pinPath(t)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(m.pinPath(t), t.Baseline[t.Path].Content, 0o600)
}

func (m *Monitor) unpinSettings() error {
	t := m.findSettingsTarget()
	if t == nil || t.Initial == nil {
		return nil
	}
	return os.RemoveAll(m.pinPath(t))
}
