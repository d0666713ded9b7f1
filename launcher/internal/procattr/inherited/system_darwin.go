package inherited

import (
	"golang.org/x/sys/unix"
)

// The memory limits come last, since the trampoline may fail to allocate under them.
var resources = []Limit{
	{Name: "RLIMIT_CORE", Resource: unix.RLIMIT_CORE},
	{Name: "RLIMIT_CPU", Resource: unix.RLIMIT_CPU},
	{Name: "RLIMIT_FSIZE", Resource: unix.RLIMIT_FSIZE},
	{Name: "RLIMIT_MEMLOCK", Resource: unix.RLIMIT_MEMLOCK},
	{Name: "RLIMIT_NOFILE", Resource: unix.RLIMIT_NOFILE},
	{Name: "RLIMIT_STACK", Resource: unix.RLIMIT_STACK},
	{Name: "RLIMIT_NPROC", Resource: unix.RLIMIT_NPROC},
	{Name: "RLIMIT_DATA", Resource: unix.RLIMIT_DATA},
	{Name: "RLIMIT_AS", Resource: unix.RLIMIT_AS},
}

func convertPriorityToNice(priority int) int { return priority }

func readUmask() int { return swapUmask() }
