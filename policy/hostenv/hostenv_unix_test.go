//go:build unix

package hostenv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTestHost returns a Linux host whose home and working directory are one new directory.
func newTestHost(t *testing.T, environ ...string) *Host {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	host, err := New(home, append(environ, "HOME="+home))
	requireNoError(t, err)
	host.System = "linux"
	return host
}

func TestNewRejectsMissingWorkingDirectory(t *testing.T) {
	if _, err := New(t.TempDir()+"/missing", nil); err == nil {
		t.Error("New returned no error, expected one for a missing directory")
	}
}

func TestExpandPath(t *testing.T) {
	host := newTestHost(t, "DIR=/dir", "EMPTY=")
	requireNoError(t, os.Mkdir(host.Home+"/[id]", 0o755))
	for text, expected := range map[string]string{
		"a/../b": "/base/a/../b", "${DIR}/$$x": "/dir/$x", "~": host.Home, "~/[id]": host.Home + "/[id]",
	} {
		if actual, err := host.ExpandPath(text, "/base"); actual != expected || err != nil {
			t.Errorf("ExpandPath(%q) = %q, %v; expected %q", text, actual, err, expected)
		}
	}
	for text, expected := range map[string]string{
		"": "empty", "a\x00": "NUL", "~user": "only ~", "$EMPTY/a": "$EMPTY is not set", "*.pem": "wildcards", "~/[x]": "wildcards",
	} {
		if _, err := host.ExpandPath(text, "/base"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("ExpandPath(%q): error = %v, expected %q", text, err, expected)
		}
	}
}

func TestExpandTemplate(t *testing.T) {
	host := newTestHost(t, "XDG_CONFIG_HOME=/config/", "XDG_DATA_HOME=relative", "LIST=/a:/b", "RELATIVE=a")
	for template, expected := range map[string]string{
		"/x": "/x", "~/x": "~/x", "$CONFIG/x": "/config/x", "$DATA/x": "~/.local/share/x", "$CACHE": "~/.cache",
		"$STATE": "~/.local/state", "$LIST/x": "/a/x", "$RELATIVE/x": "", "$UNSET": "",
	} {
		if actual := host.Abbreviate(host.ExpandTemplate(template)); actual != expected {
			t.Errorf("ExpandTemplate(%q) = %q, expected %q", template, actual, expected)
		}
	}
}

func TestProjectsDirIsOutsideStateDirOnlyOnMacOS(t *testing.T) {
	host := newTestHost(t)
	for system, expected := range map[string]string{
		"linux": "~/.local/state/sluice/projects", Darwin: "~/Library/Caches/sluice/projects",
	} {
		host.System = system
		if actual := host.Abbreviate(filepath.Dir(host.ProjectState("/p"))); actual != expected {
			t.Errorf("%s: projects are in %s, expected %s", system, actual, expected)
		}
	}
}

func TestIsOnWindowsDriveRequiresWSL(t *testing.T) {
	wsl := newTestHost(t, "WSL_DISTRO_NAME=Debian")
	if !wsl.IsOnWindowsDrive("/mnt/c/bin") || wsl.IsOnWindowsDrive("/mnt/data") ||
		newTestHost(t).IsOnWindowsDrive("/mnt/c") {
		t.Error("expected true only for a one-letter directory in /mnt under WSL")
	}
}

func TestTrustRecordCoversOneProjectAndContent(t *testing.T) {
	host := newTestHost(t)
	content := []byte("{}")
	requireNoError(t, host.WriteTrustRecord("/p", content))
	if !host.WasTrustedSince("/p", content, time.Now().Add(-time.Hour)) {
		t.Error("the recorded content is not trusted")
	}
	if host.IsTrusted("/p", []byte("{ }")) || host.IsTrusted("/q", content) ||
		host.WasTrustedSince("/p", content, time.Now().Add(time.Hour)) {
		t.Error("expected no trust for other content, another project or a later time")
	}
}

func TestOnlyMarkersWithTTLExpire(t *testing.T) {
	host := newTestHost(t)
	permanent := host.WritableMarker("/a")
	expired := host.Marker("down", "expired", time.Hour)
	current := host.Marker("down", "current", time.Hour)
	for _, marker := range []Marker{permanent, current, expired} {
		requireNoError(t, marker.Set())
	}
	for _, marker := range []Marker{permanent, expired} {
		requireNoError(t, os.Chtimes(marker.path, time.Time{}, time.Unix(1, 0)))
	}
	requireNoError(t, host.WritableMarker("/b").Set())
	requireNoError(t, host.Marker("down", "new", time.Hour).Set())
	if !permanent.IsSet() || !current.IsSet() || host.UnguardedMarker("/a").IsSet() {
		t.Error("expected the permanent and the current marker to be set, and no marker of another kind")
	}
	if _, err := os.Stat(expired.path); err == nil {
		t.Error("the expired marker exists, expected Set to remove it")
	}
}

func TestMarkerOfNilHostIsNeverSet(t *testing.T) {
	marker := (*Host)(nil).Marker("down", "a", 0)
	requireNoError(t, marker.Set())
	if marker.IsSet() {
		t.Error("IsSet = true, expected false")
	}
}
