package agentinstall

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/pathutil"
)

const recordVersion = 1

// record is what an install has changed.
type record struct {
	Version int          `json:"version"`
	Changes []FileChange `json:"changes"`
}

func (i *Installer) getRecordPath() string {
	return filepath.Join(i.host.StateDir(), "installs", i.Profile.Name+".json")
}

func (i *Installer) readRecord() (record, error) {
	stored := record{Version: recordVersion}
	data, err := readOptionalFile(i.getRecordPath())
	if data != nil && err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && stored.Version != recordVersion {
		err = fmt.Errorf("version %d is not supported", stored.Version)
	}
	if err != nil {
		return stored, fmt.Errorf("%s: %w", i.getRecordPath(), err)
	}
	return stored, nil
}

func (r *record) findChange(path string) (FileChange, bool) {
	index := slices.IndexFunc(r.Changes, func(change FileChange) bool { return change.Path == path })
	if index < 0 {
		return FileChange{}, false
	}
	return r.Changes[index], true
}

// extendRecord keeps the first record of each file, which has the user's own values.
func (i *Installer) extendRecord(changes []FileChange) error {
	stored, err := i.readRecord()
	if err != nil {
		return err
	}
	for _, change := range changes {
		if _, isRecorded := stored.findChange(change.Path); !isRecorded {
			stored.Changes = append(stored.Changes, change)
		}
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	return pathutil.WriteFileAtomically(i.getRecordPath(), data, 0o600, pathutil.KeepMode)
}

// PlanUninstall returns the changes that revert an install, and keep whatever else has changed since.
func (i *Installer) PlanUninstall() ([]FileChange, error) {
	stored, err := i.readRecord()
	if err != nil {
		return nil, err
	}
	return i.planChanges(func(path string, content []byte, edit agent.Edit) ([]byte, error) {
		installed, isRecorded := stored.findChange(path)
		if content == nil {
			return nil, nil
		}
		if edit.Key == "" || (isRecorded && bytes.Equal(content, installed.After)) {
			return installed.Before, nil
		}
		return revertEdit(content, installed, edit)
	})
}

func revertEdit(content []byte, installed FileChange, edit agent.Edit) ([]byte, error) {
	current, err := parseDocument(content)
	if err != nil {
		return nil, err
	}
	original, err := parseDocument(installed.Before)
	if err != nil {
		return nil, err
	}
	pointer := current.findValue(edit.Key, edit.Value)
	if pointer == "" {
		return content, nil
	}
	if earlier := original.getValue(edit.Key); earlier != nil && !isSameJSON(earlier, edit.Value) {
		err = current.setValue(pointer, earlier)
	} else {
		err = current.removeValue(pointer, original)
	}
	return current.format(), err
}

// Uninstall applies the result of PlanUninstall. It keeps the link to sluice-sh, which a running agent still calls.
func (i *Installer) Uninstall(changes []FileChange) error {
	if err := applyChanges(changes); err != nil {
		return err
	}
	if err := os.Remove(i.getRecordPath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
