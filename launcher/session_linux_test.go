package launcher

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/policy"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTestSession(t *testing.T, config Config) (session *Session, projectDir string) {
	t.Helper()
	homeDir := t.TempDir()
	config.Dir = filepath.Join(homeDir, "project")
	config.Environ = []string{"HOME=" + homeDir, "PATH=/usr/bin:/bin"}
	requireNoError(t, os.Mkdir(config.Dir, 0o755))
	session, err := Open(config)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, session.Close()) })
	return session, config.Dir
}

func TestOnNoticeCanCallSession(t *testing.T) {
	var session *Session
	var notices []string
	session, projectDir := openTestSession(t, Config{OnNotice: func(text string) {
		session.Policy()
		notices = append(notices, text)
	}})
	requireNoError(t, os.WriteFile(filepath.Join(projectDir, policy.ProjectFile), []byte("{bad"), 0o644))
	session.Policy()
	if len(notices) != 1 || !strings.Contains(notices[0], policy.ProjectFile) {
		t.Errorf("notices = %q, expected one that names %s", notices, policy.ProjectFile)
	}
}

func TestSessionFollowsProcessUmaskAndLimits(t *testing.T) {
	defer unix.Umask(unix.Umask(0o022))
	session, projectDir := openTestSession(t, Config{})
	requireNoError(t, session.Command(t.Context(), "true").Run())

	unix.Umask(0o077)
	var original unix.Rlimit
	requireNoError(t, unix.Getrlimit(unix.RLIMIT_CPU, &original))
	requireNoError(t, unix.Setrlimit(unix.RLIMIT_CPU, &unix.Rlimit{Cur: 54321, Max: original.Max}))
	defer func() { requireNoError(t, unix.Setrlimit(unix.RLIMIT_CPU, &original)) }()

	output, err := session.Command(t.Context(), "sh", "-c", "umask; ulimit -St").Output()
	requireNoError(t, err)
	if expected := "0077\n54321\n"; string(output) != expected {
		t.Errorf("output = %q, expected %q", output, expected)
	}
	requireNoError(t, session.WriteFile("dir/key", nil))
	for name, expected := range map[string]os.FileMode{"dir": 0o700, "dir/key": 0o600} {
		info, err := os.Stat(filepath.Join(projectDir, name))
		requireNoError(t, err)
		if info.Mode().Perm() != expected {
			t.Errorf("mode of %s = %o, expected %o", name, info.Mode().Perm(), expected)
		}
	}
}
