package seccomp

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// testABIs is in the order of syscallNumbers.
var testABIs = []struct {
	goarch, hostArch string
	auditArch        uint32
}{
	{"amd64", "amd64", unix.AUDIT_ARCH_X86_64},
	{"386", "amd64", unix.AUDIT_ARCH_I386},
	{"arm64", "arm64", unix.AUDIT_ARCH_AARCH64},
	{"arm", "arm64", unix.AUDIT_ARCH_ARM},
}

func normalizeName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func findInFile(t *testing.T, path, pattern string) [][]string {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(string(source), -1)
	if len(matches) == 0 {
		t.Fatalf("%s has no match for %s", path, pattern)
	}
	return matches
}

// readXSysNumbers returns the system call numbers of package unix for goarch, by normalized name.
func readXSysNumbers(t *testing.T, goarch string) map[string]uint32 {
	t.Helper()
	directory, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		t.Fatalf("locate golang.org/x/sys/unix: %v", err)
	}
	path := filepath.Join(strings.TrimSpace(string(directory)), "zsysnum_linux_"+goarch+".go")
	numbers := map[string]uint32{}
	for _, match := range findInFile(t, path, `SYS_(\w+) += (\d+)`) {
		number, _ := strconv.Atoi(match[2])
		numbers[normalizeName(match[1])] = uint32(number)
	}
	return numbers
}

func TestSyscallNumbersMatchXSys(t *testing.T) {
	declarations := findInFile(t, "numbers_linux.go", `sys(\w+) += syscallNumbers\{(.*)\}`)
	for column, target := range testABIs {
		numbers := readXSysNumbers(t, target.goarch)
		for _, match := range declarations {
			expected := "absent"
			if number, found := numbers[normalizeName(match[1])]; found {
				expected = strconv.Itoa(int(number))
			}
			if actual := strings.Split(match[2], ", ")[column]; actual != expected {
				t.Errorf("sys%s on %s = %s, expected %s", match[1], target.goarch, actual, expected)
			}
		}
	}
}

// runFilter runs the assembled filter on a struct seccomp_data, and returns the action.
func runFilter(t *testing.T, hostArch string, options Options, auditArch, number uint32, args []uint64) uint32 {
	t.Helper()
	raw, err := bpf.Assemble(compileFilter(abisByArch[hostArch], options.listRules()))
	if err != nil {
		t.Fatal(err)
	}
	program, _ := bpf.Disassemble(raw)
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	// The VM loads words as big-endian, and the kernel in native order. The low word of an argument comes first.
	data := make([]byte, 64)
	binary.BigEndian.PutUint32(data, number)
	binary.BigEndian.PutUint32(data[4:], auditArch)
	for index, arg := range args {
		binary.BigEndian.PutUint32(data[16+8*index:], uint32(arg))
		binary.BigEndian.PutUint32(data[20+8*index:], uint32(arg>>32))
	}
	action, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

const (
	expectAllow  = unix.SECCOMP_RET_ALLOW
	expectNotify = unix.SECCOMP_RET_USER_NOTIF
	expectEPERM  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	expectENOSYS = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

type filterCase struct {
	name     string
	options  Options
	args     []uint64
	expected uint32
}

var filterCases = []filterCase{
	{"ioctl", Options{}, []uint64{0, unix.TIOCSTI}, expectEPERM},
	{"ioctl", Options{}, []uint64{0, 1<<32 | unix.TIOCSTI}, expectEPERM},
	{"ioctl", Options{}, []uint64{0, unix.TIOCLINUX}, expectEPERM},
	{"ioctl", Options{}, []uint64{0, unix.TIOCGWINSZ}, expectAllow},
	{"socket", Options{}, []uint64{unix.AF_VSOCK}, expectEPERM},
	{"socket", Options{}, []uint64{unix.AF_INET}, expectAllow},
	{"socketcall", Options{}, []uint64{1}, expectENOSYS},
	{"socketcall", Options{}, []uint64{3}, expectAllow},
	{"add_key", Options{}, nil, expectEPERM},
	{"request_key", Options{}, nil, expectEPERM},
	{"keyctl", Options{}, nil, expectEPERM},
	{"bpf", Options{}, nil, expectEPERM},
	{"perf_event_open", Options{}, nil, expectEPERM},
	{"io_uring_setup", Options{}, nil, expectENOSYS},
	{"io_uring_enter", Options{}, nil, expectENOSYS},
	{"io_uring_register", Options{}, nil, expectENOSYS},
	{"clone3", Options{Nested: true}, nil, expectENOSYS},
	{"clone", Options{}, []uint64{unix.CLONE_NEWUSER | unix.CLONE_VM}, expectEPERM},
	{"clone", Options{}, []uint64{unix.CLONE_VM}, expectAllow},
	{"clone", Options{Nested: true}, []uint64{unix.CLONE_NEWUSER}, expectAllow},
	{"unshare", Options{}, []uint64{unix.CLONE_NEWUSER}, expectEPERM},
	{"unshare", Options{Nested: true}, []uint64{unix.CLONE_NEWUSER}, expectAllow},
	{"unshare", Options{Nested: true}, []uint64{unshareEmptyMounts}, expectEPERM},
	{"open_tree", Options{}, []uint64{0, 0, intoNewNamespace}, expectEPERM},
	{"open_tree", Options{}, []uint64{0, 0, unix.OPEN_TREE_CLONE}, expectAllow},
	{"open_tree_attr", Options{}, []uint64{0, 0, intoNewNamespace}, expectEPERM},
	{"fsmount", Options{}, []uint64{0, intoNewNamespace}, expectEPERM},
	{"fsmount", Options{}, []uint64{0, unix.FSMOUNT_CLOEXEC}, expectAllow},
	{"kill", Options{DenyGroupKill: true}, []uint64{0}, expectEPERM},
	{"kill", Options{DenyGroupKill: true}, []uint64{42}, expectAllow},
	{"kill", Options{}, []uint64{0}, expectAllow},
	{"connect", Options{Watch: WatchConnections}, []uint64{0, 0, unix.SizeofSockaddrInet4}, expectNotify},
	{"bind", Options{Watch: WatchConnections}, []uint64{0, 0, unix.SizeofSockaddrInet6}, expectNotify},
	{"connect", Options{Watch: WatchConnections}, []uint64{0, 0, unix.SizeofSockaddrUnix}, expectAllow},
	{"connect", Options{Watch: WatchFiles}, []uint64{0, 0, unix.SizeofSockaddrUnix}, expectNotify},
	{"openat", Options{Watch: WatchFiles | WatchConnections}, nil, expectNotify},
	{"statx", Options{Watch: WatchFiles}, nil, expectNotify},
	{"statx", Options{Watch: WatchFiles}, []uint64{0, 0, unix.AT_EMPTY_PATH}, expectAllow},
	{"read", Options{Watch: WatchFiles | WatchConnections}, nil, expectAllow},
}

func TestFilterActionsInEveryABI(t *testing.T) {
	for _, target := range testABIs {
		numbers := readXSysNumbers(t, target.goarch)
		for _, c := range filterCases {
			number, found := numbers[normalizeName(c.name)]
			if !found && c.name == "socketcall" {
				continue // only i386 has it
			}
			actual := runFilter(t, target.hostArch, c.options, target.auditArch, number, c.args)
			if !found || actual != c.expected {
				t.Errorf("%s: %s(%#x) with %+v = %#x, expected %#x",
					target.goarch, c.name, c.args, c.options, actual, c.expected)
			}
		}
	}
}

func TestFilterAllowsEveryOtherSyscall(t *testing.T) {
	for _, target := range testABIs {
		for name, number := range readXSysNumbers(t, target.goarch) {
			isDenied := slices.ContainsFunc(filterCases, func(c filterCase) bool {
				return normalizeName(c.name) == name && c.args == nil && c.options.Watch == 0
			})
			actual := runFilter(t, target.hostArch, Options{}, target.auditArch, number, nil)
			if !isDenied && actual != expectAllow {
				t.Errorf("%s: %s = %#x, expected SECCOMP_RET_ALLOW", target.goarch, name, actual)
			}
		}
	}
}

func TestFilterRejectsUnknownABIs(t *testing.T) {
	actual := runFilter(t, "amd64", Options{}, unix.AUDIT_ARCH_AARCH64, 0, nil)
	if actual != unix.SECCOMP_RET_KILL_PROCESS {
		t.Errorf("foreign architecture: action = %#x, expected SECCOMP_RET_KILL_PROCESS", actual)
	}
	actual = runFilter(t, "amd64", Options{}, unix.AUDIT_ARCH_X86_64, x32Bit, nil)
	if actual != expectENOSYS {
		t.Errorf("x32: action = %#x, expected ENOSYS", actual)
	}
}
