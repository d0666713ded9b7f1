//go:build unix

package diskspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestListRecordsRemovesStaleLinks(t *testing.T) {
	directory := t.TempDir()
	record := filepath.Join(t.TempDir(), "live")
	otherUsersFile := "/usr"
	if os.Geteuid() == 0 {
		otherUsersFile = t.TempDir()
		if err := os.Chown(otherUsersFile, 1, 1); err != nil {
			t.Fatal(err)
		}
	}
	err := errors.Join(
		os.WriteFile(record, nil, 0o600),
		LinkRecord(record, directory),
		LinkRecord(record+"-missing", directory),
		LinkRecord(otherUsersFile, directory),
	)
	if err != nil {
		t.Fatal(err)
	}
	paths, err := ListRecords(directory)
	if expected := []string{filepath.Join(directory, "live")}; err != nil || !slices.Equal(paths, expected) {
		t.Fatalf("paths %q, error %v, expected %q", paths, err, expected)
	}
	RemoveRecord(paths[0])
	entries, _ := os.ReadDir(directory)
	if _, err := os.Stat(record); err == nil || len(entries) > 0 {
		t.Errorf("entries %v, stat error %v, expected no link and no target", entries, err)
	}
}
