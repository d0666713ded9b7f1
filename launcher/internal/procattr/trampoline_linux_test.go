package procattr

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
)

var fileLimit = Changes{
	Attributes: Attributes{Limits: []Limit{{Name: "RLIMIT_NOFILE", Resource: unix.RLIMIT_NOFILE, Soft: 64, Hard: 128}}},
}

func TestStartAppliesChanges(t *testing.T) {
	changes := fileLimit
	changes.SetUmask = true
	changes.Umask = 0o027
	changes.SetNice = true
	changes.Nice = 19
	var output strings.Builder
	cmd := exec.Command("sh", "-c", "umask; ulimit -Sn; ulimit -Hn; nice")
	cmd.Stdout = &output
	const expected = "0027\n64\n128\n19\n"
	if err := errors.Join(changes.Start(cmd), cmd.Wait()); err != nil || output.String() != expected {
		t.Errorf("output = %q, %v; expected %q", &output, err, expected)
	}
	if err := changes.Start(exec.Command("/missing")); !errors.Is(err, unix.ENOENT) {
		t.Errorf("Start of a missing program = %v, expected ENOENT", err)
	}
}

func TestForkExecAppliesLimits(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	attr := &syscall.ProcAttr{Files: []uintptr{0, writer.Fd(), 2}}
	pid, err := fileLimit.ForkExec("/bin/sh", []string{"sh", "-c", "ulimit -Sn"}, attr, nil)
	writer.Close()
	if err != nil {
		t.Fatal(err)
	}
	output, _ := io.ReadAll(reader)
	_, _ = syscall.Wait4(pid, nil, 0, nil)
	if string(output) != "64\n" {
		t.Errorf("soft limit = %q, expected 64", output)
	}
}

func TestTrampolineReportsFailures(t *testing.T) {
	invalid := Changes{
		Attributes: Attributes{Limits: []Limit{{Name: "RLIMIT_CORE", Resource: unix.RLIMIT_CORE, Soft: 2, Hard: 1}}},
	}
	for expected, changes := range map[string]Changes{
		"set RLIMIT_CORE to 2 (hard limit 1): invalid argument": invalid,
		unix.ENOENT.Error(): {},
	} {
		trampoline, err := NewTrampoline(0)
		if err != nil {
			t.Fatal(err)
		}
		fd, err := unix.Dup(int(trampoline.Socket.Fd()))
		if err != nil {
			t.Fatal(err)
		}
		go runTrampoline(fd) // in this process, since neither request reaches a successful execve
		if err := trampoline.Exec(changes, "/missing", nil, nil); err == nil || err.Error() != expected {
			t.Errorf("Exec = %v, expected %q", err, expected)
		}
		trampoline.Close()
	}
}

func TestReadForChildrenReturnsUmaskAndLimits(t *testing.T) {
	const expectedUmask = 0o026
	defer unix.Umask(unix.Umask(expectedUmask))
	attributes, err := inherited.ReadForChildren()
	if err != nil || attributes.Umask != expectedUmask || readCurrentUmask() != expectedUmask {
		t.Errorf("umask = %#o, %v; expected %#o", attributes.Umask, err, expectedUmask)
	}
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	expected := Limit{Name: "RLIMIT_NOFILE", Resource: unix.RLIMIT_NOFILE, Soft: limit.Cur, Hard: limit.Max}
	if !slices.Contains(attributes.Limits, expected) {
		t.Errorf("limits = %v, expected %v among them", attributes.Limits, expected)
	}
}

func TestContextCarriesRemote(t *testing.T) {
	expected := Remote{Caller: Attributes{Nice: 3}}
	if actual, ok := RemoteFrom(WithRemote(context.Background(), expected)); !ok || !reflect.DeepEqual(actual, expected) {
		t.Errorf("RemoteFrom = %+v, %t; expected %+v", actual, ok, expected)
	}
}

func readCurrentUmask() int {
	attributes, _ := inherited.Read() // the caller compares the result
	return attributes.Umask
}
