//go:build unix

package hardlink

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// recordVersion must change with the format and with installRules. A record of another version is ignored.
	recordVersion = "sluice-hard-links-1"
	// recordTTL bounds how long a change that touches no marker stays undetected.
	recordTTL = time.Hour
	// timestampGranularity exceeds a kernel tick: two changes within it can have the same ctime.
	timestampGranularity = 20 * time.Millisecond
	// coarseTimestampGranularity is for file systems that store whole seconds.
	coarseTimestampGranularity = 2 * time.Second
)

// marker is the state of a path at one time. inode and ctime are 0 if the path did not exist.
type marker struct {
	path  string
	inode uint64
	ctime int64
	// isRacy is set if ctime was so recent that a further change could leave it the same.
	isRacy bool
}

func newMarker(path string, status *unix.Stat_t) marker {
	granularity := timestampGranularity
	if status.Ctim.Nsec == 0 {
		granularity = coarseTimestampGranularity
	}
	ctime := status.Ctim.Nano()
	age := time.Since(time.Unix(0, ctime))
	return marker{path: path, inode: status.Ino, ctime: ctime, isRacy: age.Abs() < granularity}
}

func readMarker(path string) marker {
	var status unix.Stat_t
	err := unix.Lstat(path, &status)
	if err != nil {
		return marker{path: path}
	}
	return newMarker(path, &status)
}

func (m marker) isCurrent() bool {
	if m.isRacy {
		return false
	}
	actual := readMarker(m.path)
	return actual.inode == m.inode && actual.ctime == m.ctime
}

// install is an install directory.
type install struct {
	path string
	rule *installRule
	// markers are from the last scan that found no file with a name outside the project. Empty means unverified.
	markers []marker
}

func (i *install) isVerified() bool {
	for _, marker := range i.markers {
		if !marker.isCurrent() {
			return false
		}
	}
	return len(i.markers) > 0
}

// record is what earlier launches found under one root.
type record struct {
	createdAt time.Time
	// directories are those in which a new install directory is detected.
	directories map[string]marker
	installs    map[string]*install
}

func newRecord() *record {
	return &record{createdAt: time.Now(), directories: map[string]marker{}, installs: map[string]*install{}}
}

func getRecordPath(directory, root string) string {
	digest := sha256.Sum256([]byte(root))
	return filepath.Join(directory, hex.EncodeToString(digest[:12]))
}

// A record is a header, rows and a trailer. Fields end with NUL, since a path can hold any other byte.
// A row has a type, a path, an inode number, a ctime and a racy flag. The type of an install directory's row is its
// rule's id, and the rows of its markers follow it.
const (
	headerFieldCount = 2
	rowFieldCount    = 5
	directoryRow     = "directory"
	markerRow        = "marker"
	recordTrailer    = "end"
)

func (r *record) encode() []byte {
	data := fmt.Appendf(nil, "%s\x00%d\x00", recordVersion, r.createdAt.Unix())
	appendRow := func(rowType string, m marker) {
		data = fmt.Appendf(data, "%s\x00%s\x00%d\x00%d\x00%t\x00", rowType, m.path, m.inode, m.ctime, m.isRacy)
	}
	for _, directory := range r.directories {
		appendRow(directoryRow, directory)
	}
	for _, install := range r.installs {
		appendRow(install.rule.id, marker{path: install.path})
		for _, marker := range install.markers {
			appendRow(markerRow, marker)
		}
	}
	return append(data, recordTrailer...)
}

// decodeRecord returns nil for data that is damaged or of another version.
func decodeRecord(data []byte) *record {
	fields := strings.Split(string(data), "\x00")
	last := len(fields) - 1
	if last < headerFieldCount || (last-headerFieldCount)%rowFieldCount != 0 {
		return nil
	}
	seconds, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil || fields[0] != recordVersion || fields[last] != recordTrailer {
		return nil
	}
	decoded := newRecord()
	decoded.createdAt = time.Unix(seconds, 0)
	var current *install
	for row := fields[headerFieldCount:last]; len(row) > 0; row = row[rowFieldCount:] {
		inode, inodeErr := strconv.ParseUint(row[2], 10, 64)
		ctime, ctimeErr := strconv.ParseInt(row[3], 10, 64)
		if inodeErr != nil || ctimeErr != nil {
			return nil
		}
		state := marker{path: row[1], inode: inode, ctime: ctime, isRacy: row[4] != "false"}
		rule := findRuleByID(row[0])
		switch {
		case row[0] == directoryRow:
			decoded.directories[state.path] = state
		case row[0] == markerRow && current != nil:
			current.markers = append(current.markers, state)
		case rule != nil:
			current = &install{path: state.path, rule: rule}
			decoded.installs[state.path] = current
		default:
			return nil
		}
	}
	return decoded
}

// loadRecord returns the record at path, or nil if there is no usable one.
func loadRecord(path string) *record {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	loaded := decodeRecord(data)
	if loaded == nil || time.Since(loaded.createdAt).Abs() > recordTTL {
		return nil
	}
	return loaded
}

// save needs neither a lock nor fsync: each run's record is true by itself, and a damaged one only causes a scan.
func (r *record) save(path string) error {
	directory := filepath.Dir(path)
	err := os.MkdirAll(directory, 0o700)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(directory, "")
	if err != nil {
		return err
	}
	_, err = file.Write(r.encode())
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
