package namespaces

import (
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func TestFindFixNamesHostConfiguration(t *testing.T) {
	for _, c := range []struct{ file, content, expected string }{
		{"proc/sys/kernel/osrelease", "5.4.0-generic", "too old"},
		{"proc/sys/kernel/osrelease", "6.1.0", "see sluice doctor"},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "flags=(unconfined) {\n  userns,"},
		{"proc/self/attr/current", "docker-default (enforce)", "apparmor=unconfined"},
	} {
		actual := diagnosticInput{root: fstest.MapFS{c.file: {Data: []byte(c.content)}}}.findFix()
		if !strings.Contains(actual, c.expected) || strings.Contains(actual, "apparmor_restrict") {
			t.Errorf("fix for %s = %q, expected it to contain %q", c.file, actual, c.expected)
		}
	}
}

func TestMaskedProcIsDiagnosedOnlyForTheProcMount(t *testing.T) {
	root := fstest.MapFS{"proc/self/mountinfo": {Data: []byte("1 2 0:3 / /proc/kcore rw\n")}}
	for _, expected := range []bool{false, true} {
		fix := diagnosticInput{root: root, isProcMount: expected}.findFix()
		if strings.Contains(fix, "masks parts of /proc") != expected {
			t.Errorf("isProcMount = %t: got %q, expected the /proc fix only for that step", expected, fix)
		}
	}
}

func TestOnlyPermanentErrnoMeansUnavailable(t *testing.T) {
	host := diagnosticInput{root: fstest.MapFS{"proc/sys/user/max_net_namespaces": {Data: []byte("100\n")}}}
	cases := map[unix.Errno]bool{
		unix.EPERM: true, unix.ENOSYS: true, unix.EINVAL: true,
		unix.EMFILE: false, unix.ENFILE: false, unix.ENOMEM: false, unix.EAGAIN: false, unix.ENOSPC: false, 0: false,
	}
	for errno, expected := range cases {
		if actual := host.isPermanent(errno); actual != expected {
			t.Errorf("isPermanent(%v) = %t, expected %t", errno, actual, expected)
		}
	}
}

func TestFindFixNamesPodFields(t *testing.T) {
	const maskedProc = "1 2 0:3 / /proc/kcore rw\n"
	const kubeletMount = "4 2 8:1 /var/lib/kubelet/pods/1f/etc-hosts /etc/hosts rw\n"
	const podEnviron = "PATH=/bin\x00KUBERNETES_SERVICE_HOST=192.0.2.1\x00"
	for _, c := range []struct{ environ, mountinfo, status, profile, expected string }{
		{environ: podEnviron, mountinfo: maskedProc, expected: "procMount: Unmasked"},
		{mountinfo: maskedProc + kubeletMount, expected: "hostUsers: false"},
		{environ: podEnviron, status: "Seccomp:\t2", expected: "seccompProfile"},
		{environ: podEnviron, profile: "cri-containerd.apparmor.d (enforce)", expected: "appArmorProfile"},
		{environ: "NOT_KUBERNETES_SERVICE_HOST=1\x00", mountinfo: maskedProc, expected: "--security-opt"},
		{status: "Seccomp:\t2", expected: "--security-opt"},
	} {
		root := fstest.MapFS{
			"proc/self/environ":      {Data: []byte(c.environ)},
			"proc/self/mountinfo":    {Data: []byte(c.mountinfo)},
			"proc/self/status":       {Data: []byte(c.status)},
			"proc/self/attr/current": {Data: []byte(c.profile)},
		}
		if fix := (diagnosticInput{root: root, isProcMount: true}).findFix(); !strings.Contains(fix, c.expected) {
			t.Errorf("fix for %q = %q, expected it to contain %q", c, fix, c.expected)
		}
	}
}
