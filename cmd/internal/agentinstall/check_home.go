package agentinstall

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// copyHomeWithOverrides creates a directory in parent that has the name of the agent's home. It has the files that the
// check overrides, and symlinks to the other entries.
func (i *Installer) copyHomeWithOverrides(parent string) error {
	overrides := i.Profile.Check.Overrides
	if len(overrides) == 0 {
		return nil
	}
	home := i.Profile.ExpandPath(i.host, i.Profile.Home)
	homeCopy := filepath.Join(parent, filepath.Base(home))
	if err := os.Mkdir(homeCopy, 0o700); err != nil {
		return err
	}
	for name, values := range overrides { // first, so that no write follows a symlink
		source := filepath.Join(home, filepath.Base(name))
		if err := copyWithValues(source, filepath.Join(homeCopy, filepath.Base(name)), values); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	entries, _ := os.ReadDir(home) // the agent may never have run
	for _, entry := range entries {
		if _, isOverridden := overrides[entry.Name()]; isOverridden {
			continue
		}
		if err := os.Symlink(filepath.Join(home, entry.Name()), filepath.Join(homeCopy, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func copyWithValues(source, destination string, valueByPointer map[string]json.RawMessage) error {
	content, err := readOptionalFile(source)
	if err != nil {
		return err
	}
	parsed, err := parseDocument(content)
	if err != nil {
		return err
	}
	for pointer, value := range valueByPointer {
		if err := parsed.setValue(pointer, value); err != nil {
			return err
		}
	}
	return os.WriteFile(destination, parsed.format(), 0o600)
}
