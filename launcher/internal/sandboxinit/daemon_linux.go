package sandboxinit

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// areAllDaemons reports whether none of processes is expected to exit by itself. That holds for a process
// that has called setsid, and for a TCP server with its ancestors and children.
func (s *server) areAllDaemons(procfs *os.Root, processes []processStat) bool {
	s.mu.Lock()
	commandSession := s.lastCommandPID
	s.mu.Unlock()
	parentPIDs := map[int]int{}
	for _, process := range processes {
		parentPIDs[process.pid] = process.parentPID
	}
	sockets := listListeningSockets(procfs)
	servers := map[int]bool{}
	serversAndAncestors := map[int]bool{}
	for _, process := range processes {
		if !process.holdsAnyFile(procfs, sockets) {
			continue
		}
		servers[process.pid] = true
		for pid := process.pid; pid > 1 && !serversAndAncestors[pid]; pid = parentPIDs[pid] {
			serversAndAncestors[pid] = true
		}
	}
	return !slices.ContainsFunc(processes, func(p processStat) bool {
		hasOwnSession := p.session != 0 && p.session != commandSession
		return !hasOwnSession && !serversAndAncestors[p.pid] && !servers[p.parentPID]
	})
}

// listListeningSockets returns the listening TCP sockets, named as in /proc/PID/fd.
func listListeningSockets(procfs *os.Root) map[string]bool {
	const (
		stateColumn = 3
		inodeColumn = 9
		listenState = "0A"
	)
	sockets := map[string]bool{}
	for _, path := range []string{"1/net/tcp", "1/net/tcp6"} {
		table, _ := procfs.ReadFile(path) // IPv6 can be off
		for line := range strings.Lines(string(table)) {
			columns := strings.Fields(line)
			if len(columns) > inodeColumn && columns[stateColumn] == listenState {
				sockets["socket:["+columns[inodeColumn]+"]"] = true
			}
		}
	}
	return sockets
}

func (p processStat) holdsAnyFile(procfs *os.Root, names map[string]bool) bool {
	directory := strconv.Itoa(p.pid) + "/fd"
	entries, _ := fs.ReadDir(procfs.FS(), directory) // the process may have exited
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name, _ := procfs.Readlink(directory + "/" + entry.Name())
		return names[name]
	})
}
