package policy

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// addPinnedRestrictions adds the restrictions that file had when a running command gained write access to it.
// Otherwise that command could widen this run's policy in the time before its change is reverted.
func (p *Policy) addPinnedRestrictions(file settingsFile) error {
	if file.source.Origin != settings.FromProject || file.trusted {
		return nil
	}
	directory := p.Host.PinnedSettingsDir(file.source.Name)
	entries, _ := os.ReadDir(directory) // it exists only if a run has pinned the file
	for _, entry := range entries {
		text, err := pathutil.ReadRegularFile(filepath.Join(directory, entry.Name()), settings.MaxFileBytes)
		if err != nil || bytes.Equal(text, file.data) {
			continue // the run has ended, or the file is unchanged
		}
		pinned, err := settings.Parse(text, file.source)
		if err != nil {
			return err
		}
		p.addUntrusted(pinned)
	}
	return nil
}
