package sandboxinit

import (
	"os"
	"slices"
)

// processIdentity distinguishes a process from a later one with the same pid.
type processIdentity struct {
	pid        int
	startTicks uint64
}

// memberTracker finds the processes of one command among those of the sandbox. The command's mount namespace
// identifies them, unless allowNestedSandboxes lets them leave it; the other evidence serves that case.
type memberTracker struct {
	namespace string
	// leaderPID is the command's pid. It becomes 0 when it is no process's pid or session, and so can be reused.
	leaderPID int
	previous  map[processIdentity]bool // the members at the last call
}

// selectMembers returns the command's processes. getNamespace returns a process's mount namespace, or "".
func (t *memberTracker) selectMembers(processes []processStat, getNamespace func(processStat) string) []processStat {
	isLeaderOrInSession := func(p processStat) bool {
		return t.leaderPID != 0 && (p.pid == t.leaderPID || p.session == t.leaderPID)
	}
	if !slices.ContainsFunc(processes, isLeaderOrInSession) {
		t.leaderPID = 0
	}
	namespaceByPID := map[int]string{}
	processesByNamespace := map[string][]processStat{}
	childrenByPID := map[int][]processStat{}
	var pending []processStat
	for _, process := range processes {
		namespace := getNamespace(process)
		if namespace != "" {
			namespaceByPID[process.pid] = namespace
			processesByNamespace[namespace] = append(processesByNamespace[namespace], process)
		}
		childrenByPID[process.parentPID] = append(childrenByPID[process.parentPID], process)
		if namespace == t.namespace || isLeaderOrInSession(process) || t.previous[process.getIdentity()] {
			pending = append(pending, process)
		}
	}
	var members []processStat
	t.previous = map[processIdentity]bool{}
	for index := 0; index < len(pending); index++ {
		process := pending[index]
		if t.previous[process.getIdentity()] {
			continue
		}
		t.previous[process.getIdentity()] = true
		pending = append(pending, childrenByPID[process.pid]...)
		pending = append(pending, processesByNamespace[namespaceByPID[process.pid]]...)
		delete(processesByNamespace, namespaceByPID[process.pid])
		if process.isLive() || process.parentPID != 1 { // the init process is about to reap its own zombies
			members = append(members, process)
		}
	}
	return members
}

func (p processStat) getIdentity() processIdentity { return processIdentity{p.pid, p.startTicks} }

// readMountNamespace returns a name such as "mnt:[4026532301]", or "" if the process has exited.
func (p processStat) readMountNamespace(procfs *os.Root) string {
	name, _ := procfs.Readlink(p.findLiveTask(procfs) + "/ns/mnt")
	return name
}
