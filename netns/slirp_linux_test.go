package netns

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/internal/nstest"
)

func TestSetIDFilterMatchesOnlyNativeCalls(t *testing.T) {
	machine, err := bpf.NewVM(buildSetIDFilter(unix.AUDIT_ARCH_X86_64))
	must(t, err)
	cases := []struct{ number, arch, expected uint32 }{
		{unix.SYS_SETRESUID, unix.AUDIT_ARCH_X86_64, unix.SECCOMP_RET_ERRNO},
		{unix.SYS_SETRESGID, unix.AUDIT_ARCH_X86_64, unix.SECCOMP_RET_ERRNO},
		{unix.SYS_GETRESUID, unix.AUDIT_ARCH_X86_64, unix.SECCOMP_RET_ALLOW},
		{unix.SYS_SETRESUID, unix.AUDIT_ARCH_I386, unix.SECCOMP_RET_ALLOW},
	}
	for _, c := range cases {
		// The VM loads words in network byte order.
		data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, c.number), c.arch)
		if action, err := machine.Run(data); err != nil || uint32(action) != c.expected {
			t.Errorf("call %d of %#x: action %#x, error %v, expected %#x", c.number, c.arch, action, err, c.expected)
		}
	}
}

// startNamespaceProcess returns the PID of an idle process in new namespaces that map only id.
func startNamespaceProcess(t *testing.T, id int) int {
	t.Helper()
	cmd := exec.Command("cat")
	cmd.SysProcAttr = nstest.NewNamespaceAttributes(id)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		must(t, cmd.Wait())
	})
	return cmd.Process.Pid
}

func readStatusField(t *testing.T, pid int, name string) string {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestSlirpIsConfined(t *testing.T) {
	// slirp4netns installs one filter itself.
	for id, addedFilterCount := range map[int]int{0: 1, 1000: 2} {
		t.Run(fmt.Sprint("uid", id), func(t *testing.T) {
			nstest.Run(t, id, func() { checkSlirpConfinement(t, id, addedFilterCount) })
		})
	}
}

func checkSlirpConfinement(t *testing.T, id, addedFilterCount int) {
	inheritedFilterCount, err := strconv.Atoi(readStatusField(t, os.Getpid(), "Seccomp_filters"))
	must(t, err)
	path := nstest.FindProgram(t, "slirp4netns")
	process, ready, err := startSlirp(path, readSlirpVersion(path), startNamespaceProcess(t, id), testLayout)
	must(t, err)
	defer process.stop()
	defer ready.Close()
	_, readyErr := ready.Read(make([]byte, 1))
	if tunErr := unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK); tunErr != nil {
		if stderr := process.killAndReadStderr(); readyErr == nil || !strings.Contains(stderr, "/dev/net/tun") {
			t.Errorf("ready error %v, stderr %q, expected a failure to open /dev/net/tun", readyErr, stderr)
		}
		return
	}
	if readyErr != nil {
		t.Fatalf("slirp4netns did not start: %s", process.killAndReadStderr())
	}
	pid := process.pid
	for name, expected := range map[string]string{
		"NoNewPrivs":      "1",
		"Seccomp_filters": strconv.Itoa(inheritedFilterCount + addedFilterCount),
		"CapEff":          fmt.Sprintf("%016x", 1<<unix.CAP_NET_BIND_SERVICE),
	} {
		if actual := readStatusField(t, pid, name); actual != expected {
			t.Errorf("%s is %q, expected %q", name, actual, expected)
		}
	}
	for directory, expected := range map[string]bool{"etc": true, "usr": false} {
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/%s", pid, directory)); (err == nil) != expected {
			t.Errorf("/%s in slirp4netns: error %v, expected present = %t", directory, err, expected)
		}
	}
}
