package filesync

import (
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const namespaceVariable = "SLUICE_TEST_MOUNT_NAMESPACE"

// limitedStream breaks when maxBytes have passed in both directions together.
type limitedStream struct {
	net.Conn
	byteCount atomic.Int64
	maxBytes  int64
}

func (s *limitedStream) Read(buffer []byte) (int, error) {
	byteCount, err := s.Conn.Read(buffer)
	if s.byteCount.Add(int64(byteCount)) > s.maxBytes {
		return 0, io.EOF
	}
	return byteCount, err
}

func (s *limitedStream) Write(data []byte) (int, error) {
	if s.byteCount.Add(int64(len(data))) > s.maxBytes {
		s.Close()
	}
	return s.Conn.Write(data)
}

func (f *fixture) limitStreams(maxBytes int64) {
	f.wrapStream = func(conn net.Conn) io.ReadWriteCloser { return &limitedStream{Conn: conn, maxBytes: maxBytes} }
}

func TestInterruptedTransferLosesNoFile(t *testing.T) {
	for _, isPush := range []bool{true, false} {
		f := newFixture(t)
		runShell(t, f.project, "for name in a b c renamed; do echo old >$name; done")
		f.push(t)
		source := f.server.Root
		destination := f.project
		transfer := func() (*Result, error) { return f.client.Pull(t.Context(), PullOptions{}) }
		if isPush {
			source = f.project
			destination = f.server.Root
			transfer = func() (*Result, error) { return f.client.Push(t.Context(), PushOptions{}) }
		}
		runShell(t, source, "for name in a b c; do yes $name | head -c 300000 >$name; done; mv renamed z")
		expected := readFiles(t, source)
		f.limitStreams(500_000)
		if _, err := transfer(); err == nil {
			t.Fatal("the transfer succeeded on a broken stream")
		}
		f.wrapStream = nil
		_, err := f.client.ListUnpulled(t.Context()) // waits for the interrupted operation
		requireNoError(t, err)
		actual := readFiles(t, destination)
		for _, name := range []string{"a", "b", "c", "renamed"} {
			if actual[name] != "old\n" && (actual[name] != expected[name] || actual[name] == "") {
				t.Errorf("%s has %d bytes, which is neither version", name, len(actual[name]))
			}
		}
		result, err := transfer()
		requireNoError(t, err)
		if len(result.Conflicts) > 0 || !maps.Equal(readFiles(t, destination), expected) {
			t.Errorf("the repeated transfer is incomplete: %q", result.Conflicts)
		}
	}
}

// runInMountNamespace runs the test again in a process that may mount.
func runInMountNamespace(t *testing.T) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), namespaceVariable+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if os.Getuid() != 0 {
		command.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestFullVolumeLosesNoFile(t *testing.T) {
	if os.Getenv(namespaceVariable) == "" {
		runInMountNamespace(t)
		return
	}
	f := newFixture(t)
	requireNoError(t, unix.Mount("tmpfs", f.server.Root, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { _ = unix.Unmount(f.server.Root, unix.MNT_DETACH) })
	runShell(t, f.project, "echo old >large; echo old >edited")
	f.push(t)
	runShell(t, f.project, "head -c 5000000 /dev/zero >large")
	_, err := f.client.Push(t.Context(), PushOptions{})
	if err == nil || !strings.Contains(err.Error(), "write large: no space left") {
		t.Fatalf("got the error %v, expected one about space", err)
	}
	if actual := readFiles(t, f.server.Root); !maps.Equal(actual, map[string]string{"large": "old\n", "edited": "old\n"}) {
		t.Errorf("the session has %q", actual)
	}
	runShell(t, f.server.Root, "echo new >edited; cat /dev/zero >filler || true")
	f.pull(t)
	if actual := readFiles(t, f.project); actual["edited"] != "new\n" || len(actual["large"]) != 5000000 {
		t.Errorf("the pull from a full volume left %q and %d bytes", actual["edited"], len(actual["large"]))
	}
}

func TestOnlyDifferencesAreSent(t *testing.T) {
	f := newFixture(t)
	runShell(
		t,
		f.project,
		"mkdir many; seq 1000 | split -l 1 -a 3 - many/; echo >xaaa; git init -q; git add .; git commit -qm 1",
	)
	f.push(t)
	runShell(t, f.server.Root, "echo new >xaaa; git commit -qam second")
	f.limitStreams(20_000) // the digests of all files alone have 32,000 bytes
	if result := f.pull(t); !slices.Equal(result.Changes, []Change{{Path: "xaaa", Action: Modified}}) {
		t.Errorf("got the changes %v", result.Changes)
	}
}

func TestPullFollowsNoSymlink(t *testing.T) {
	f := newFixture(t)
	runShell(t, f.project, "echo text >file")
	f.push(t)
	runShell(t, f.project, "mkdir ../outside; ln -s ../outside link")
	runShell(t, f.server.Root, "mkdir link directory; echo text >link/file; echo text >directory/file")
	result := f.pull(t)
	if !slices.Equal(result.Conflicts, []string{"link/file"}) || len(result.Changes) != 1 {
		t.Errorf("got %+v", result)
	}
	if actual := readFiles(t, filepath.Join(f.project, "../outside")); len(actual) > 0 {
		t.Errorf("the pull wrote %q outside the project", actual)
	}
}

func TestRepositoryKindsRoundTrip(t *testing.T) {
	const history = "echo 1 >a; git add .; git commit -qm 1; echo 2 >a; git commit -qam 2; "
	const origin = "git init -q ../origin; cd ../origin; git config uploadpack.allowFilter true; " + history
	for name, script := range map[string]string{
		"detached": "git init -q; " + history + "git checkout -q HEAD~",
		"sha256":   "git init -q --object-format=sha256; " + history,
		"shallow":  origin + "git clone -q --depth 1 file://$PWD ../project",
		"partial":  origin + "git clone -q --filter=blob:none file://$PWD ../project",
		"sparse":   "git init -q; mkdir hidden; echo >hidden/b; " + history + "git sparse-checkout set --cone other",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			runShell(t, f.project, script)
			f.push(t)
			const describe = "git status -s; git log --format=%H; cat a"
			compareSides := func() {
				actual := runShell(t, f.project, describe)
				if expected := runShell(t, f.server.Root, describe); actual != expected {
					t.Fatalf("the project has\n%s\nand the session\n%s", actual, expected)
				}
			}
			compareSides()
			runShell(t, f.server.Root, "echo 3 >a; git commit -qam 3")
			f.pull(t)
			compareSides()
			runShell(t, f.project, "echo 4 >a; git commit -qa --amend -m 4")
			f.push(t)
			compareSides()
		})
	}
}

func TestPullKeepsCommitsThatTheSessionHasDropped(t *testing.T) {
	f := newFixture(t)
	runShell(t, f.project, "git init -q; git commit -q --allow-empty -m 1; git commit -q --allow-empty -m 2")
	f.push(t)
	runShell(t, f.server.Root, "git commit -q --allow-empty --amend -m amended")
	f.pull(t)
	if actual := runShell(t, f.project, "git log --format=%s"); actual != "2\n1\n" {
		t.Errorf("the branch has %q", actual)
	}
}

func TestPushRefusesCommitWithDeniedFile(t *testing.T) {
	f := newFixture(t)
	f.client.Config.Deny = []string{"secret"}
	runShell(t, f.project, "git init -q; git commit -q --allow-empty -m 1")
	f.push(t)
	runShell(t, f.project, "echo SECRET >secret; git add secret; git commit -qm 2")
	_, err := f.client.Push(t.Context(), PushOptions{})
	if err == nil || !strings.Contains(err.Error(), `contains "secret"`) {
		t.Fatalf("got the error %v", err)
	}
	if strings.Contains(runShell(t, f.server.Root, "git cat-file --batch-all-objects --batch"), "SECRET") {
		t.Error("the session has the denied content")
	}
	_, err = f.client.Push(t.Context(), PushOptions{Include: []string{"secret"}})
	requireNoError(t, err)
	runShell(t, f.server.Root, "git show HEAD:secret | cmp - secret")
}

func TestRecordOfLaterVersionIsRejected(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record")
	requireNoError(t, saveRecord(file, baseline{RootInode: 7}))
	if stored, err := loadRecord[baseline](file); err != nil || stored.RootInode != 7 {
		t.Fatalf("got %v and %v", stored, err)
	}
	requireNoError(t, os.WriteFile(file, []byte("sluice-sync 2\n"), 0o600))
	if _, err := loadRecord[baseline](file); err == nil {
		t.Error("a record of version 2 was accepted")
	}
}
