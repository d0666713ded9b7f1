package recordfile

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func joinRecords(records [][]byte) string { return string(bytes.Join(records, []byte(","))) }

func TestRecordsSurviveTruncationAtEveryOffset(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "records")}
	defer file.Close()
	requireNoError(t, file.Append([]byte("first")))
	firstSize := int(file.Size())
	requireNoError(t, file.Append([]byte("second")))
	content, err := os.ReadFile(file.Path)
	requireNoError(t, err)
	for size := firstSize; size < len(content); size++ {
		file.Close()
		requireNoError(t, os.WriteFile(file.Path, content[:size], 0o600))
		requireNoError(t, file.Append([]byte("third")))
		records, err := file.ReadAll()
		if actual := joinRecords(records); err != nil || actual != "first,third" {
			t.Errorf("after truncation to %d bytes: records are %q (%v), expected first,third", size, actual, err)
		}
	}
}

func TestReadNewFollowsAnotherWriter(t *testing.T) {
	writer := &File{Path: filepath.Join(t.TempDir(), "records")}
	reader := &File{Path: writer.Path}
	defer writer.Close()
	defer reader.Close()
	expectNew := func(expected string, expectsRestart bool) {
		t.Helper()
		records, isRestart, err := reader.ReadNew()
		if actual := joinRecords(records); err != nil || actual != expected || isRestart != expectsRestart {
			t.Errorf("ReadNew() = %q, %t, %v; expected %q, %t", actual, isRestart, err, expected, expectsRestart)
		}
	}
	requireNoError(t, writer.Append([]byte("a"), []byte("b")))
	expectNew("a,b", true)
	requireNoError(t, writer.Append([]byte("c")))
	expectNew("c", false)
	requireNoError(t, writer.Replace([]byte("d")))
	expectNew("d", true)
	expectNew("", false)
}
