// Package nstest runs a test in a user namespace and a network namespace of its own, which has no external interface.
package nstest

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// parentVariable is set in the child process to a text that identifies the parent's network namespace.
const parentVariable = "NSTEST_PARENT_NAMESPACE"

// Run calls test in a child process that has the user and group ID id in new namespaces.
func Run(t *testing.T, id int, test func()) {
	t.Helper()
	namespace, err := os.Readlink("/proc/self/ns/net")
	Must(t, err)
	if parent := os.Getenv(parentVariable); parent != "" {
		if parent == namespace {
			t.Fatalf("the test is in %s, expected a new network namespace", namespace)
		}
		test()
		return
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := []string{"-test.run=" + pattern, "-test.timeout=1m", "-test.v"}
	if coverageDir := flag.Lookup("test.gocoverdir").Value.String(); coverageDir != "" {
		args = append(args, "-test.gocoverdir="+coverageDir)
	}
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), parentVariable+"="+namespace)
	cmd.SysProcAttr = NewNamespaceAttributes(id)
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("in the namespace: %v\n%s", err, output)
	}
}

// NewNamespaceAttributes returns the attributes of a process in new namespaces, in which the caller's IDs map to id.
func NewNamespaceAttributes(id int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getegid(), Size: 1}},
	}
}

// FindProgram returns the path of the installed program name.
func FindProgram(t *testing.T, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name), filepath.Join("/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed", name)
	return ""
}

// WriteScript creates an executable shell script with body, and returns its path.
func WriteScript(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script")
	Must(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
