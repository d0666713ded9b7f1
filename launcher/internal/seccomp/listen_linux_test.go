package seccomp

import (
	"errors"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// The main thread never exits, so no test may install a filter on it.
func init() { runtime.LockOSThread() }

// runFiltered calls body on a new thread that has the filter, and returns when that thread has exited.
func runFiltered(t *testing.T, watch Watch, body func(), handle func(*Call)) {
	t.Helper()
	listeners := make(chan int)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread exits
		prctlErr := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		listener, err := Install(Options{Watch: watch})
		listeners <- listener
		if prctlErr == nil && err == nil {
			body()
		}
	}()
	listener := <-listeners
	if listener < 0 {
		t.Fatal("Install returned no listener")
	}
	Serve(listener, watch, handle)
}

func TestServeReportsPathAccesses(t *testing.T) {
	t.Chdir(t.TempDir())
	directory, _ := os.Readlink("/proc/self/cwd")
	type record struct {
		path   string
		access Access
	}
	var actual []record
	runFiltered(t, WatchFiles, func() {
		_, _ = unix.Open("/missing/read", unix.O_RDONLY, 0)
		_, _ = unix.Open("missing/write", unix.O_WRONLY, 0)
		_, _ = unix.Openat2(unix.AT_FDCWD, "/missing/create", &unix.OpenHow{Flags: unix.O_CREAT})
		_ = unix.Access("/missing/access", unix.W_OK)
		_ = unix.Mkdir("/missing/directory", 0)
		_ = unix.Rename("/missing/old", "/missing/new")
		_ = unix.Connect(-1, &unix.SockaddrUnix{Name: "/missing/socket"})
	}, func(c *Call) {
		c.Paths(func(path string, access Access) { actual = append(actual, record{path, access}) })
	})
	expected := []record{
		{"/missing/read", AccessRead},
		{directory + "/missing/write", AccessWrite},
		{"/missing/create", AccessCreate},
		{"/missing/access", AccessWrite},
		{"/missing/directory", AccessCreateExclusive},
		{"/missing/old", AccessWrite},
		{"/missing/new", AccessCreate},
		{"/missing/socket", AccessRead},
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("accesses = %v, expected %v", actual, expected)
	}
}

func TestServeReportsAddressesAndContinuesSyscall(t *testing.T) {
	type record struct {
		address netip.AddrPort
		isBind  bool
	}
	var actual []record
	runFiltered(t, WatchConnections, func() {
		err := unix.Connect(-1, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 80})
		if !errors.Is(err, unix.EBADF) {
			t.Errorf("connect = %v, expected the kernel's EBADF", err)
		}
		_ = unix.Bind(-1, &unix.SockaddrInet6{Addr: netip.IPv6Loopback().As16(), Port: 8080})
	}, func(c *Call) {
		if address, isBind, ok := c.Address(); ok {
			actual = append(actual, record{address, isBind})
		}
	})
	expected := []record{
		{netip.MustParseAddrPort("127.0.0.1:80"), false},
		{netip.MustParseAddrPort("[::1]:8080"), true},
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("addresses = %v, expected %v", actual, expected)
	}
}

func TestOmittedCallSucceeds(t *testing.T) {
	runFiltered(t, WatchFiles|WatchTimestamps, func() {
		for path, expected := range map[string]error{"/missing/omitted": nil, "/missing/other": unix.ENOENT} {
			if err := unix.UtimesNano(path, nil); !errors.Is(err, expected) {
				t.Errorf("utimensat(%s) = %v, expected %v", path, err, expected)
			}
		}
	}, func(c *Call) {
		if path, _ := c.TimestampPath(); path == "/missing/omitted" {
			c.Omit()
		}
	})
}
