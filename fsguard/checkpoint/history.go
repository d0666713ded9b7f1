package checkpoint

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/workspace"
)

// The first byte of a record in the history.
const (
	// startRecord and endRecord have a Run in JSON.
	startRecord = 's'
	endRecord   = 'e'
	// changesRecord has what one checkpoint found.
	changesRecord = 'c'
)

// Run is a command, a part of one between two marks, or an undo.
type Run struct {
	ID int64 `json:"id"`
	// Program omits the arguments, which may contain secrets.
	Program string    `json:"program,omitempty"`
	Start   time.Time `json:"start,omitzero"`
	// End is zero while the run lasts.
	End time.Time `json:"end,omitzero"`
	// Interrupted is set if sluice was killed, or could not take the final checkpoint. End is then an estimate.
	Interrupted bool `json:"interrupted,omitempty"`
	// Undoes is set for an undo.
	Undoes *Selection `json:"undoes,omitempty"`

	// changeRecords are those between the run's start and its end.
	changeRecords [][]byte
	// firstRecord is the position of the run's start in the history.
	firstRecord int
	// lastRecord is the position of its end or, while it lasts, of its start.
	lastRecord int
}

func encodeRun(recordType byte, run *Run) []byte {
	data, _ := json.Marshal(run) // it has no value that can fail
	return append([]byte{recordType}, data...)
}

// readRuns returns the runs, oldest first, and all records. It needs the lock.
func (s *Store) readRuns() ([]*Run, [][]byte, error) {
	records, err := s.history.ReadAll()
	var runs []*Run
	running := map[int64]*Run{}
	for position, record := range records {
		run := &Run{firstRecord: position, lastRecord: position}
		switch {
		case len(record) == 0:
		case record[0] == changesRecord:
			for _, open := range running {
				open.changeRecords = append(open.changeRecords, record[1:])
			}
		case json.Unmarshal(record[1:], run) != nil:
		case record[0] == startRecord:
			runs = append(runs, run)
			running[run.ID] = run
		case record[0] == endRecord && running[run.ID] != nil:
			running[run.ID].End = run.End
			running[run.ID].lastRecord = position
			running[run.ID].Interrupted = run.Interrupted
			delete(running, run.ID)
		}
	}
	return runs, records, err
}

// collectRecords returns the set of the change records of runs, each identified by its first byte.
func collectRecords(runs []*Run) map[*byte]bool {
	records := map[*byte]bool{}
	for _, run := range runs {
		for _, record := range run.changeRecords {
			records[&record[0]] = true
		}
	}
	return records
}

// netChange is the effect of some runs on one path.
type netChange struct {
	workspace.Change
	// hasOutsideEdit is set if the path also changed between two of the runs, or after an interrupted one had ended.
	hasOutsideEdit bool
}

// combineChanges returns the effect of runs on each path, sorted. Concurrent runs share records, which count once.
func combineChanges(runs []*Run) ([]netChange, error) {
	combined := map[string]*netChange{}
	seen := map[*byte]bool{}
	for _, run := range runs {
		addChange := func(change *workspace.Change) {
			net := combined[change.Path]
			if net == nil {
				net = &netChange{Change: workspace.Change{Path: change.Path, Before: change.Before, After: change.Before}}
				combined[change.Path] = net
			}
			// After a kill, a record can be repeated.
			isContinuous := isSameState(net.After, change.Before) || isSameState(net.After, change.After)
			isLate := run.Interrupted && change.After.ChangeTime > run.End.UnixNano() && !change.After.Mode.IsDir()
			net.hasOutsideEdit = net.hasOutsideEdit || !isContinuous || isLate
			net.After = change.After
		}
		for _, record := range run.changeRecords {
			if len(record) == 0 || seen[&record[0]] {
				continue
			}
			seen[&record[0]] = true
			if err := workspace.DecodeChanges(record, addChange); err != nil {
				return nil, err
			}
		}
	}
	var changes []netChange
	for net := range maps.Values(combined) {
		if !isSameState(net.Before, net.After) {
			changes = append(changes, *net)
		}
	}
	slices.SortFunc(changes, func(a, b netChange) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

func listPlainChanges(changes []netChange) []workspace.Change {
	plain := make([]workspace.Change, len(changes))
	for index := range changes {
		plain[index] = changes[index].Change
	}
	return plain
}
