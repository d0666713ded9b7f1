package namespaces

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy/textutil"
)

// diagnosticInput is the host's files and the failure that are to be diagnosed.
type diagnosticInput struct {
	root fs.FS
	// isProcMount is set if the step that failed was mounting /proc.
	isProcMount bool
}

func (d diagnosticInput) readFile(path string) string {
	data, _ := fs.ReadFile(d.root, path)
	return strings.TrimSpace(string(data))
}

func (d diagnosticInput) fileExists(path string) bool {
	_, err := fs.Stat(d.root, path)
	return err == nil
}

func (d diagnosticInput) hasMaskedProc() bool {
	return d.isProcMount && strings.Contains(d.readFile("proc/self/mountinfo"), " /proc/")
}

// isPod reports whether the kubelet started this container. It sets the variable in every pod, and mounts /etc/hosts
// from its own directory, which still shows after the environment was cleared.
func (d diagnosticInput) isPod() bool {
	return strings.Contains("\x00"+d.readFile("proc/self/environ"), "\x00KUBERNETES_SERVICE_HOST=") ||
		strings.Contains(d.readFile("proc/self/mountinfo"), "/etc-hosts /etc/hosts ")
}

func (d diagnosticInput) hasSeccompFilter() bool {
	return strings.Contains(d.readFile("proc/self/status"), "Seccomp:\t2")
}

// hasRuntimeAppArmorProfile reports whether the default profile of containerd, CRI-O or Docker confines the process.
func (d diagnosticInput) hasRuntimeAppArmorProfile() bool {
	profile := d.readFile("proc/self/attr/current")
	return slices.ContainsFunc([]string{"cri-containerd", "crio-default", "docker-default"}, func(prefix string) bool {
		return strings.HasPrefix(profile, prefix)
	})
}

func (d diagnosticInput) hasOldKernel() bool {
	var major, minor int
	_, err := fmt.Sscanf(d.readFile("proc/sys/kernel/osrelease"), "%d.%d", &major, &minor)
	return err == nil && slices.Compare([]int{major, minor}, []int{5, 12}) < 0
}

// knownCause is a reason why a sandbox cannot start.
type knownCause struct {
	applies bool
	fix     string
}

// listKnownCauses returns the causes in order of priority.
func (d diagnosticInput) listKnownCauses() []knownCause {
	const unconfinedSeccomp = "--security-opt seccomp=unconfined"
	const unmaskedPaths = "--security-opt systempaths=unconfined"
	const unmaskedPod = "hostUsers: false in the pod's spec, and procMount: Unmasked in the container's securityContext"
	executable, _ := os.Executable()
	return []knownCause{
		{d.hasOldKernel(), "the kernel is too old; sluice needs Linux 5.12 or later"},
		{
			d.readFile("proc/sys/user/max_user_namespaces") == "0",
			"user namespaces are off; as root, run: sysctl -w user.max_user_namespaces=15000",
		},
		{
			d.readFile("proc/sys/kernel/unprivileged_userns_clone") == "0",
			"user namespaces are off for ordinary users; as root, run: sysctl -w kernel.unprivileged_userns_clone=1",
		},
		{
			strings.Contains(d.readFile("proc/self/environ"), "SLUICE_SANDBOX=1"),
			"this is a sluice sandbox already; to start another in it, " +
				"run outside: sluice config set allowNestedSandboxes true",
		},
		{d.isPod() && d.hasMaskedProc(), "the pod masks parts of /proc; set " + unmaskedPod},
		{
			d.isPod() && d.hasSeccompFilter(),
			"the pod's seccomp profile forbids what a sandbox needs; set seccompProfile: {type: Unconfined}, " +
				"or a Localhost profile that allows namespaces and mounts. A sandbox also needs " + unmaskedPod,
		},
		{
			d.isPod() && d.hasRuntimeAppArmorProfile(),
			"the pod's AppArmor profile forbids mounts; set appArmorProfile: {type: Unconfined}. " +
				"A sandbox also needs " + unmaskedPod,
		},
		{
			d.hasMaskedProc() && d.fileExists("run/.containerenv"),
			"the container masks parts of /proc; start it with --security-opt unmask=/proc/*",
		},
		{d.hasMaskedProc(), "the container masks parts of /proc; start it with " + unmaskedPaths},
		{
			strings.HasPrefix(d.readFile("proc/self/attr/current"), "docker-default"),
			"the container's profiles forbid namespaces; start it with " +
				unconfinedSeccomp + " --security-opt apparmor=unconfined " + unmaskedPaths,
		},
		{
			d.hasSeccompFilter(),
			"a seccomp profile forbids what a sandbox needs; start the container with " +
				unconfinedSeccomp + " " + unmaskedPaths,
		},
		{
			d.readFile("proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1",
			"AppArmor keeps user namespaces from programs without a profile. " +
				"Save this one as /etc/apparmor.d/sluice, and run: sudo apparmor_parser -r /etc/apparmor.d/sluice\n" +
				formatAppArmorProfile(executable),
		},
		{d.hasZeroNamespaceLimit(), "a kind of namespace is off; see the user.max_*_namespaces sysctls"},
	}
}

func formatAppArmorProfile(program string) string {
	escaper := strings.NewReplacer(
		`\`, `\\`, `"`, `\"`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "\n", `\012`,
	)
	return "abi <abi/4.0>,\ninclude <tunables/global>\n" +
		"profile sluice \"" + escaper.Replace(program) + "\" flags=(unconfined) {\n  userns,\n}"
}

// findFix returns the remedy for the first known cause that applies.
func (d diagnosticInput) findFix() string {
	for _, cause := range d.listKnownCauses() {
		if cause.applies {
			return cause.fix
		}
	}
	return "sluice needs user, mount, pid and network namespaces; see sluice doctor"
}

func (d diagnosticInput) hasZeroNamespaceLimit() bool {
	return slices.ContainsFunc([]string{"user", "mnt", "pid", "net", "ipc", "uts"}, func(kind string) bool {
		return d.readFile("proc/sys/user/max_"+kind+"_namespaces") == "0"
	})
}

// isPermanent reports whether errno, from a step that every sandbox needs, comes from the host's kernel or
// configuration. Any other errno may come from load, which a sandboxed command can cause.
func (d diagnosticInput) isPermanent(errno unix.Errno) bool {
	if errno == unix.ENOSPC {
		return d.hasZeroNamespaceLimit()
	}
	permanent := []unix.Errno{
		unix.EPERM, unix.EACCES, // a security module, a seccomp filter or a sysctl
		unix.ENOSYS, unix.EINVAL, unix.EOPNOTSUPP, unix.ENODEV, // a kernel without the feature
		unix.ENOENT, unix.EROFS, // /proc is missing or read-only
	}
	return slices.Contains(permanent, errno)
}

// classifySetupError adds [backend.ErrUnavailable] and the fix to err if its errno means that the host cannot sandbox.
func classifySetupError(err error, errno unix.Errno, isProcMount bool) error {
	host := diagnosticInput{root: os.DirFS("/"), isProcMount: isProcMount}
	if host.isPermanent(errno) {
		return &textutil.HintError{Err: fmt.Errorf("%w: %w", backend.ErrUnavailable, err), Hint: host.findFix()}
	}
	if errno == unix.ENOSPC {
		return &textutil.HintError{Err: err, Hint: "a limit on namespaces is reached; see the user.max_*_namespaces sysctls"}
	}
	return err
}
