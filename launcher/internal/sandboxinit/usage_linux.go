package sandboxinit

import "github.com/sluice/sluice/launcher/internal/ipc"

// reportUsage replies to the request with the given id with the name and the memory of each process.
func (s *server) reportUsage(id int) {
	procfs, err := s.getProcfs()
	if err != nil {
		s.sendResult(id, err)
		return
	}
	reply := ipc.Reply{ID: id}
	for _, process := range listProcesses(procfs) {
		memory := process.readProportionalMemory(procfs)
		reply.Usage = append(reply.Usage, ipc.Process{Name: process.name, MemoryBytes: memory.anonymous + memory.shared})
	}
	_ = s.conn.Send(reply) // the supervisor may have exited
}
