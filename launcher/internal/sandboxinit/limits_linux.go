package sandboxinit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/limits"
)

const (
	// A sample is followed by a pause of sampleCostFactor times its duration, up to maxSampleInterval.
	sampleCostFactor  = 4
	maxSampleInterval = 250 * time.Millisecond
	// cgroupRemovalTimeout bounds the wait for the last process of a cgroup to finish exiting.
	cgroupRemovalTimeout = time.Second
	sharedMemoryPath     = "/dev/shm"
)

// limitMonitor kills the processes of one command when they exceed its limits. A nil monitor has no limits.
type limitMonitor struct {
	limits limits.Limits
	procfs *os.Root
	// onViolation is called at most once, before the command's exit status is sent.
	onViolation func(limits.Violation)
	// cgroup is nil if the host delegates none.
	cgroup *limits.Cgroup
	// namespaceFile keeps the kernel from reusing the name of the command's mount namespace.
	namespaceFile *os.File
	// sharedMemory is the command's own /dev/shm. It is nil if the command has the host's, or none.
	sharedMemory     *os.File
	hostSharedMemory os.FileInfo

	tracker    memberTracker
	reportOnce sync.Once
	done       chan struct{}
	running    sync.WaitGroup
}

// newLimitMonitor must be called before the thread enters the command's file tree. It returns nil without limits.
func (s *server) newLimitMonitor(id int, spec *ipc.Spawn) (*limitMonitor, error) {
	if spec.Limits.IsZero() {
		return nil, nil
	}
	procfs, err := s.getProcfs()
	if err != nil {
		return nil, fmt.Errorf("enforce the resource limits: %w", err)
	}
	m := &limitMonitor{limits: spec.Limits, procfs: procfs, done: make(chan struct{})}
	m.onViolation = func(violation limits.Violation) {
		_ = s.conn.Send(ipc.Reply{ID: id, Kind: ipc.LimitExceeded, Violation: violation}) // the supervisor may have exited
	}
	m.hostSharedMemory, _ = os.Stat(sharedMemoryPath) // the host may have none
	if spec.CgroupParent != "" {
		m.cgroup, _ = limits.CreateCgroup(spec.CgroupParent, spec.Limits) // on failure, sampling enforces the limits
	}
	return m, nil
}

// attachFileTree must be called on the thread that has entered the command's file tree.
func (m *limitMonitor) attachFileTree() (err error) {
	if m == nil {
		return nil
	}
	const namespacePath = "/proc/thread-self/ns/mnt"
	m.namespaceFile, err = os.Open(namespacePath)
	if err == nil {
		m.tracker.namespace, err = os.Readlink(namespacePath)
	}
	if err != nil {
		return fmt.Errorf("enforce the resource limits: %w", err)
	}
	if info, err := os.Stat(sharedMemoryPath); err == nil && !os.SameFile(info, m.hostSharedMemory) {
		m.sharedMemory, _ = os.Open(sharedMemoryPath) // a denied directory cannot be filled
	}
	return nil
}

// getExecHook returns the function to call between the command's fork and exec, or nil.
// CLONE_INTO_CGROUP is no alternative, because the thread's seccomp filter denies clone3.
func (m *limitMonitor) getExecHook() func(pid int) error {
	if m == nil || m.cgroup == nil {
		return nil
	}
	return func(pid int) error {
		if err := m.cgroup.AddProcess(pid); err != nil {
			return errors.New("enforce the resource limits: " + err.Error()) // the errno is not about the program
		}
		return nil
	}
}

// start samples the command's usage until close. A new goroutine never runs on the command's confined thread.
func (m *limitMonitor) start(pid int) {
	if m == nil {
		return
	}
	m.tracker.leaderPID = pid
	m.running.Go(func() {
		hasViolation := false
		for interval := limits.SampleInterval; m.waitForNextSample(interval); {
			start := time.Now()
			members := m.listMembers()
			hasViolation = hasViolation || m.checkUsage(members)
			interval = min(max(sampleCostFactor*time.Since(start), limits.SampleInterval), maxSampleInterval)
			if hasViolation && slices.ContainsFunc(members, processStat.isLive) {
				m.killMembers(members)
				interval = minPollInterval // a member may have forked since the listing
			}
		}
	})
}

func (m *limitMonitor) waitForNextSample(interval time.Duration) (isOpen bool) {
	select {
	case <-m.done:
		return false
	case <-time.After(interval):
		return true
	}
}

func (m *limitMonitor) listMembers() []processStat {
	processes := listProcessesAndZombies(m.procfs)
	var cgroupPIDs map[int]bool
	if m.cgroup != nil {
		cgroupPIDs = m.cgroup.ListProcesses()
	}
	return m.tracker.selectMembers(processes, func(p processStat) string {
		if cgroupPIDs[p.pid] {
			return m.tracker.namespace
		}
		return p.readMountNamespace(m.procfs)
	})
}

// checkUsage reports a violation, and returns whether there is one.
func (m *limitMonitor) checkUsage(members []processStat) bool {
	if count := int64(len(members)); m.limits.ProcessCount > 0 && count > m.limits.ProcessCount {
		// A listing is not atomic, so it can include both a process that exited and its successor.
		if countExisting(members) > m.limits.ProcessCount {
			m.report(limits.Violation{Resource: limits.Processes, Limit: m.limits.ProcessCount, Peak: count})
			return true
		}
	}
	if m.limits.MemoryBytes == 0 || m.cgroup != nil {
		return m.checkCgroup()
	}
	// The proportional sum is measured twice, because a process that exits during a pass raises the others' shares.
	var usedBytes int64
	for _, readMemory := range []memoryReader{
		processStat.readResidentMemory, processStat.readProportionalMemory, processStat.readProportionalMemory,
	} {
		usedBytes = m.measureMemory(members, readMemory)
		if usedBytes <= m.limits.MemoryBytes {
			return false
		}
	}
	m.report(limits.Violation{Resource: limits.Memory, Limit: m.limits.MemoryBytes, Peak: usedBytes})
	return true
}

func countExisting(members []processStat) int64 {
	var count int64
	for _, member := range members {
		if !errors.Is(unix.Kill(member.pid, 0), unix.ESRCH) {
			count++
		}
	}
	return count
}

// checkCgroup reports a violation if the kernel has enforced the memory limit, and returns whether it has.
func (m *limitMonitor) checkCgroup() bool {
	if m == nil || m.cgroup == nil || !m.cgroup.IsOutOfMemory() {
		return false
	}
	peak := max(m.cgroup.ReadMemoryPeak(), m.limits.MemoryBytes)
	m.report(limits.Violation{Resource: limits.Memory, Limit: m.limits.MemoryBytes, Peak: peak})
	return true
}

func (m *limitMonitor) report(violation limits.Violation) {
	m.reportOnce.Do(func() { m.onViolation(violation) })
}

func (m *limitMonitor) measureMemory(members []processStat, readMemory memoryReader) int64 {
	var total memoryUsage
	for _, member := range members {
		usage := readMemory(member, m.procfs)
		total.anonymous += usage.anonymous
		total.shared += usage.shared
	}
	// A mapped file in /dev/shm is in both figures, so they are not added.
	return total.anonymous + max(total.shared, m.measureSharedMemoryFiles())
}

func (m *limitMonitor) measureSharedMemoryFiles() int64 {
	var stat unix.Statfs_t
	if m.sharedMemory == nil || unix.Fstatfs(int(m.sharedMemory.Fd()), &stat) != nil || stat.Type != unix.TMPFS_MAGIC {
		return 0
	}
	return int64(stat.Blocks-stat.Bfree) * int64(stat.Bsize) //nolint:unconvert // Bsize has 32 bits on some platforms
}

func (m *limitMonitor) killMembers(members []processStat) {
	if m.cgroup != nil && m.cgroup.Kill() == nil {
		return
	}
	// A group's signal also reaches the children forked since the listing. Group 0 is outside the pid namespace.
	killedGroups := map[int]bool{0: true, 1: true}
	for _, member := range members {
		if !killedGroups[member.group] {
			killedGroups[member.group] = true
			_ = unix.Kill(-member.group, unix.SIGKILL) // it may have exited
		}
		_ = unix.Kill(member.pid, unix.SIGKILL)
	}
}

// close must be called once, after the command's processes have exited.
func (m *limitMonitor) close() {
	if m == nil {
		return
	}
	close(m.done)
	m.running.Wait()
	m.namespaceFile.Close()
	m.sharedMemory.Close()
	if m.cgroup != nil {
		m.checkCgroup()
		pollUntil(cgroupRemovalTimeout, func() bool { return !errors.Is(m.cgroup.Remove(), unix.EBUSY) })
	}
}
