//go:build unix

package quarantine

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
)

// formatVersion is the version of records, journals and updates. Each file is a gob stream of the version and
// then the value; JSON would not keep paths that are not UTF-8.
const formatVersion = 1

func encodeVersioned[T any](value T) ([]byte, error) {
	var data bytes.Buffer
	encoder := gob.NewEncoder(&data)
	err := errors.Join(encoder.Encode(formatVersion), encoder.Encode(value))
	return data.Bytes(), err
}

func readVersioned[T any](path string) (T, error) {
	var value T
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	version := 0
	decoder := gob.NewDecoder(bytes.NewReader(data))
	err = decoder.Decode(&version)
	if err == nil && version != formatVersion {
		err = fmt.Errorf("its format version is %d, and this release reads version %d", version, formatVersion)
	}
	if err == nil {
		err = decoder.Decode(&value)
	}
	if err != nil {
		return value, fmt.Errorf("read %s: %w", path, err)
	}
	return value, nil
}

func hashText(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

func storeDir(host *hostenv.Host) string { return filepath.Join(host.StateDir(), "quarantine") }

// findStoredPath returns where the record is stored. Concurrent runs that find the same change share one record.
func (r *Record) findStoredPath(host *hostenv.Host) string {
	identity := fmt.Sprint(r.After.Type, r.After.IsExecutable())
	return filepath.Join(storeDir(host), hashText(r.Path, identity, string(r.After.Content)))
}

// saveRecord stores record durably, because the caller is about to remove the only other copy.
func saveRecord(host *hostenv.Host, record *Record) error {
	data, err := encodeVersioned(record)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(storeDir(host), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(record.findStoredPath(host), data, 0o600, renameio.WithTempDir(storeDir(host)))
}

// List returns the quarantined changes that a run in project made or that lie under it, oldest first.
func List(host *hostenv.Host, project string) ([]*Record, error) {
	entries, err := os.ReadDir(storeDir(host))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var records []*Record
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // being written
			continue
		}
		record, readErr := readVersioned[*Record](filepath.Join(storeDir(host), entry.Name()))
		if readErr != nil {
			err = errors.Join(err, readErr)
		} else if record.Project == project || pathutil.Within(record.Path, project) {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return a.Time.Compare(b.Time) })
	return records, err
}
