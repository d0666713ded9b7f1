package sandboxinit

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// memoryUsage is in bytes. It omits file-backed pages, which the kernel can reclaim, and unused address space.
type memoryUsage struct {
	anonymous int64 // including swap
	shared    int64 // mapped pages of tmpfs files, memfds and shared anonymous mappings
}

// memoryReader measures one process. It returns zero if the process has exited.
type memoryReader func(processStat, *os.Root) memoryUsage

// readResidentMemory is cheap. It counts a shared page in full for each process, so its sum is an upper bound.
func (p processStat) readResidentMemory(procfs *os.Root) memoryUsage {
	status, _ := procfs.ReadFile(p.findLiveTask(procfs) + "/status")
	return memoryUsage{
		anonymous: sumSizeFields(status, "RssAnon", "VmSwap"),
		shared:    sumSizeFields(status, "RssShmem"),
	}
}

// readProportionalMemory divides each shared page among its processes. It walks the process's page tables.
func (p processStat) readProportionalMemory(procfs *os.Root) memoryUsage {
	if p.sharesParentAddressSpace() {
		return memoryUsage{}
	}
	rollup, err := procfs.ReadFile(p.findLiveTask(procfs) + "/smaps_rollup")
	if err != nil { // access is denied if the process has executed a file that it cannot read
		return p.readResidentMemory(procfs)
	}
	return memoryUsage{
		anonymous: sumSizeFields(rollup, "Pss_Anon", "SwapPss"),
		shared:    sumSizeFields(rollup, "Pss_Shmem"),
	}
}

// sharesParentAddressSpace is true between vfork and exec, when /proc shows the parent's pages for both processes.
func (p processStat) sharesParentAddressSpace() bool {
	if p.hasExecuted {
		return false
	}
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(p.pid), uintptr(p.parentPID), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}

// sumSizeFields adds the values of the lines "NAME: VALUE kB" that have one of names, and returns bytes.
func sumSizeFields(text []byte, names ...string) int64 {
	var total int64
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		if slices.Contains(names, name) {
			kibibytes, _ := strconv.ParseInt(strings.Trim(value, " \t\nkB"), 10, 64) // the kernel writes a number
			total += kibibytes << 10
		}
	}
	return total
}
