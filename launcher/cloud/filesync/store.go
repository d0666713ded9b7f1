package filesync

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// storeHeader starts each stored file, and has the version of the format. One gob value follows it.
const storeHeader = "sluice-sync 1\n"

// getStateDir returns the directory with the baselines of the project of loaded.
func getStateDir(loaded *policy.Policy) string {
	return filepath.Join(loaded.Host.StateDir(), "cloud-sync", textutil.Digest([]byte(loaded.Project.Root)))
}

func formatBaselineName(sessionID string) string { return textutil.Digest([]byte(sessionID)) }

// BelongsToOtherProject reports whether this machine has exchanged files with the session sessionID, but only from
// directories other than the project of loaded.
func BelongsToOtherProject(loaded *policy.Policy, sessionID string) bool {
	ownDir := getStateDir(loaded)
	hasBaseline := func(entry fs.DirEntry) bool {
		return pathutil.Exists(filepath.Join(filepath.Dir(ownDir), entry.Name(), formatBaselineName(sessionID)))
	}
	entries, _ := os.ReadDir(filepath.Dir(ownDir)) // the first transfer creates it
	return !pathutil.Exists(filepath.Join(ownDir, formatBaselineName(sessionID))) &&
		slices.ContainsFunc(entries, hasBaseline)
}

// loadRecord returns the zero value if file does not exist.
func loadRecord[T any](file string) (T, error) {
	var record T
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err != nil {
		return record, err
	}
	data, hasHeader := bytes.CutPrefix(data, []byte(storeHeader))
	if !hasHeader {
		return record, fmt.Errorf("%s is damaged, or was written by a later version of sluice", file)
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&record); err != nil {
		return record, fmt.Errorf("decode %s: %w", file, err)
	}
	return record, nil
}

func saveRecord[T any](file string, record T) error {
	data := bytes.NewBufferString(storeHeader)
	if err := gob.NewEncoder(data).Encode(record); err != nil {
		return err
	}
	return pathutil.WriteFileAtomically(file, data.Bytes(), 0o600, pathutil.KeepMode)
}
