package sandboxinit

import (
	"slices"
	"testing"
)

func TestSelectMembersFollowsOneCommand(t *testing.T) {
	tracker := memberTracker{namespace: "own", leaderPID: 2}
	// The name of each process stands for its mount namespace.
	expectMembers := func(expected []int, processes ...processStat) {
		t.Helper()
		var actual []int
		for _, member := range tracker.selectMembers(processes, func(p processStat) string { return p.name }) {
			actual = append(actual, member.pid)
		}
		slices.Sort(actual)
		if !slices.Equal(actual, expected) {
			t.Errorf("members = %v; expected %v", actual, expected)
		}
	}
	expectMembers([]int{2, 3, 4, 5, 6},
		processStat{pid: 2, parentPID: 1, session: 2, name: "nested"},
		processStat{pid: 3, parentPID: 1, session: 3, name: "own"},
		processStat{pid: 4, parentPID: 1, session: 4, name: "nested"},
		processStat{pid: 5, parentPID: 3, session: 5, name: "nested in a daemon"},
		processStat{pid: 6, parentPID: 3, session: 3, state: 'Z'},
		processStat{pid: 7, parentPID: 1, session: 2, state: 'Z'},
		processStat{pid: 8, parentPID: 1, session: 8, name: "other command"},
		processStat{pid: 9, parentPID: 8, session: 8, state: 'Z'},
	)
	// An orphan remains a member, and a reused pid does not.
	expectMembers([]int{5},
		processStat{pid: 5, parentPID: 1, session: 5, name: "nested in a daemon"},
		processStat{pid: 3, parentPID: 1, session: 8, name: "other command", startTicks: 1},
	)
	expectMembers(nil, processStat{pid: 2, parentPID: 1, session: 2, name: "other command", startTicks: 1})
}
