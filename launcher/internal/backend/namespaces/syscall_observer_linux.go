package namespaces

import (
	"os"

	"github.com/sluice/sluice/fsguard"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/seccomp"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
)

// maxTracedAccesses bounds the set that suppresses repeated events.
const maxTracedAccesses = 1 << 16

// syscallObserver handles a command's seccomp notifications. It forwards ports, reports denials and omits
// updates of cache entries' times, but enforces nothing: the mounts and the namespaces do.
type syscallObserver struct {
	spec  *backend.Spec
	ports *portForwarder
	// watch is the classes of system call that the command's filter notifies.
	watch seccomp.Watch
	// traced holds the accesses that have been evaluated. It is nil unless tracing.
	traced map[fileAccess]bool
	// tracedFiles is the command's policy, which does not examine knownDirs.
	tracedFiles *policy.Resolved
	knownDirs   map[string]bool
	timestamps  fsguard.TimestampFilter
}

type fileAccess struct {
	path string
	use  seccomp.Access
}

func newSyscallObserver(spec *backend.Spec, ports *portForwarder, guard *fsguard.Guard) *syscallObserver {
	o := &syscallObserver{spec: spec, ports: ports}
	o.timestamps = guard.NewTimestampFilter(spec.Files.ListExpiringCaches())
	if o.timestamps != nil {
		o.watch |= seccomp.WatchTimestamps
	}
	if ports.mayForward(spec.Policy.Network) {
		o.watch |= seccomp.WatchConnections
	}
	if spec.Trace {
		o.watch |= seccomp.WatchFiles
		o.traced = map[fileAccess]bool{}
		o.knownDirs = map[string]bool{}
		o.tracedFiles = spec.Files.WithKnownDirectories(o.knownDirs)
	}
	return o
}

// serve handles the notifications of listenerFD until the command's last process has exited.
func (o *syscallObserver) serve(listenerFD int) {
	if o.watch&seccomp.WatchConnections == 0 {
		o.ports.unwatchedCommands.Add(1)
		defer o.ports.unwatchedCommands.Add(-1)
		o.ports.startPollingWhenAllowed()
	}
	seccomp.Serve(listenerFD, o.watch, o.handleCall)
}

func (o *syscallObserver) handleCall(notification *seccomp.Call) {
	if address, isBind, ok := notification.Address(); ok {
		o.ports.handleSocketCall(address, isBind)
	} else if path, ok := notification.TimestampPath(); ok && o.timestamps.CanOmitUpdate(path) {
		notification.Omit()
	} else if o.traced != nil {
		notification.Paths(o.traceAccess)
	}
}

func (o *syscallObserver) traceAccess(path string, use seccomp.Access) {
	if use == seccomp.AccessWrite { // the call may remove or rename a directory
		defer clear(o.knownDirs)
	}
	access := fileAccess{path, use}
	if o.traced[access] {
		return
	}
	if len(o.traced) == maxTracedAccesses {
		clear(o.traced)
		clear(o.knownDirs)
	}
	o.traced[access] = true
	denial, isDenied := o.tracedFiles.FindDenial(path, toPolicyAccess(use))
	if !isDenied {
		return
	}
	// Creating a path that exists fails with EEXIST, whatever the policy is.
	if _, err := os.Lstat(path); use != seccomp.AccessCreateExclusive || err != nil {
		o.spec.OnFileDenial(denial)
	}
}

func toPolicyAccess(use seccomp.Access) pathrule.Access {
	switch use {
	case seccomp.AccessRead:
		return pathrule.AccessRead
	case seccomp.AccessWrite:
		return pathrule.AccessWrite
	default:
		return pathrule.AccessCreate
	}
}
