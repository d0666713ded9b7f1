package inherited

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The memory limits come last, since the trampoline may fail to allocate under them.
var resources = []Limit{
	{Name: "RLIMIT_CORE", Resource: unix.RLIMIT_CORE},
	{Name: "RLIMIT_CPU", Resource: unix.RLIMIT_CPU},
	{Name: "RLIMIT_FSIZE", Resource: unix.RLIMIT_FSIZE},
	{Name: "RLIMIT_LOCKS", Resource: unix.RLIMIT_LOCKS},
	{Name: "RLIMIT_MEMLOCK", Resource: unix.RLIMIT_MEMLOCK},
	{Name: "RLIMIT_MSGQUEUE", Resource: unix.RLIMIT_MSGQUEUE},
	{Name: "RLIMIT_NICE", Resource: unix.RLIMIT_NICE},
	{Name: "RLIMIT_NOFILE", Resource: unix.RLIMIT_NOFILE},
	{Name: "RLIMIT_RSS", Resource: unix.RLIMIT_RSS},
	{Name: "RLIMIT_RTPRIO", Resource: unix.RLIMIT_RTPRIO},
	{Name: "RLIMIT_RTTIME", Resource: unix.RLIMIT_RTTIME},
	{Name: "RLIMIT_SIGPENDING", Resource: unix.RLIMIT_SIGPENDING},
	{Name: "RLIMIT_STACK", Resource: unix.RLIMIT_STACK},
	{Name: "RLIMIT_NPROC", Resource: unix.RLIMIT_NPROC},
	{Name: "RLIMIT_DATA", Resource: unix.RLIMIT_DATA},
	{Name: "RLIMIT_AS", Resource: unix.RLIMIT_AS},
}

// convertPriorityToNice undoes the offset of the raw system call (getpriority(2), "C library/kernel differences").
func convertPriorityToNice(priority int) int { return 20 - priority }

// readUmask prefers /proc, which leaves the umask alone.
func readUmask() int {
	status, _ := os.ReadFile("/proc/self/status") // /proc may not be mounted
	for line := range strings.Lines(string(status)) {
		octal, found := strings.CutPrefix(line, "Umask:")
		if umask, err := strconv.ParseInt(strings.TrimSpace(octal), 8, 0); found && err == nil {
			return int(umask)
		}
	}
	return swapUmask()
}
