//go:build unix

package managed

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/settings"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func validateTestEntry(entry settings.Entry) error {
	if entry.Text == "invalid" {
		return entry.Source.Errorf("rejected by the validator")
	}
	return nil
}

// createHost returns a host with one drop-in file for each element of members, which are those of the root object.
func createHost(t *testing.T, members ...string) *hostenv.Host {
	t.Helper()
	dir := t.TempDir()
	host, err := hostenv.New(dir, []string{"HOME=" + dir})
	requireNoError(t, err)
	host.SystemConfigDir = dir
	host.ManagedDir = dir + "/managed"
	requireNoError(t, os.MkdirAll(filepath.Join(host.ManagedDir, dropInDirName), 0o755))
	for i, text := range members {
		requireNoError(t, os.WriteFile(getDropInPath(host, i), []byte(`{"sandbox": {`+text+`}}`), 0o644))
	}
	return host
}

func getDropInPath(host *hostenv.Host, index int) string {
	return filepath.Join(host.ManagedDir, dropInDirName, strconv.Itoa(index)+".json")
}

func loadConstraints(t *testing.T, host *hostenv.Host) *Constraints {
	t.Helper()
	constraints, err := Load(host, validateTestEntry)
	requireNoError(t, err)
	return constraints
}

func formatProxy(members string) string {
	return `"userPolicy": {"network": {"proxy": {` + members + `}}}`
}

const sampleMembers = `"enabled": true, "allowBypass": true, "devToolCaches": "private", "passEnv": ["A"], "userPolicy": {
	"filesystem": {"readwritePaths": ["~/rw"], "readonlyPaths": [], "deniedPaths": ["~/secret"]},
	"network": {"allowLocalNetwork": false, "proxy": {"url": "proxy.test:3128", "username": "managed"}}}`

func TestApplyFollowsEachManagedRule(t *testing.T) {
	var values settings.Settings
	values.Add(
		settings.Entry{Key: settings.Enabled},
		settings.Entry{Key: settings.FailIfUnavailable},
		settings.Entry{Key: settings.AllowBypass},
		settings.Entry{Key: settings.DevToolCaches, Text: settings.SharedCaches},
		settings.Entry{Key: settings.PassEnv, Text: "A=1"},
		settings.Entry{Key: settings.PassEnv, Text: "B"},
		settings.Entry{Key: settings.DeniedPaths, Text: "user"},
		settings.Entry{Key: settings.ProxyPAC, Text: "user.pac"},
		settings.Entry{Key: settings.ProxyUser, Text: "user"},
	)
	overrides := loadConstraints(t, createHost(t, sampleMembers)).Apply(&values)
	for key, expected := range map[settings.Key]string{
		settings.Enabled: "true ", settings.FailIfUnavailable: "true ", settings.AllowBypass: "false ",
		settings.DevToolCaches: "false private", settings.PassEnv: "false A=...", settings.ReadWritePaths: "",
		settings.DeniedPaths: "false ~/secret,false user", settings.ProxyURL: "false proxy.test:3128",
		settings.ProxyPAC: "", settings.ProxyUser: "false user",
	} {
		var texts []string
		for _, entry := range values.ListRedacted(key) {
			texts = append(texts, fmt.Sprintf("%t %s", entry.On, entry.Text))
		}
		if actual := strings.Join(texts, ","); actual != expected {
			t.Errorf("%s = %q, expected %q", key, actual, expected)
		}
	}
	var names []string
	for _, override := range overrides {
		names = append(names, strings.Fields(override.String())[0])
	}
	if expected := "enabled failIfUnavailable devToolCaches passEnv proxy.pac"; strings.Join(names, " ") != expected {
		t.Errorf("overridden keys = %q, expected %s", names, expected)
	}
}

func TestCheckEditRejectsIneffectiveEdits(t *testing.T) {
	host := createHost(t, sampleMembers)
	constraints := loadConstraints(t, host)
	for _, c := range []struct {
		op                 settings.Op
		key                settings.Key
		accepted, rejected string
	}{
		{settings.OpSet, settings.Enabled, "true", "false"},
		{settings.OpAdd, settings.PassEnv, "A=1", "B"},
		{settings.OpAdd, settings.ReadWritePaths, "~/rw/a", "~/other"},
		{settings.OpAdd, settings.ReadOnlyPaths, "~/rw", "$UNSET"},
		{settings.OpAdd, settings.AllowedLocalHosts, "*.test", "nas.test"},
		{settings.OpRemove, settings.DeniedPaths, "~/other", "$HOME/secret/"},
	} {
		if err := constraints.CheckEdit(settings.Edit{Op: c.op, Key: c.key, Value: c.accepted}); err != nil {
			t.Errorf("%s %s %s: error = %v, expected none", c.op, c.key, c.accepted, err)
		}
		if constraints.CheckEdit(settings.Edit{Op: c.op, Key: c.key, Value: c.rejected}) == nil {
			t.Errorf("%s %s %s was accepted, expected an error", c.op, c.key, c.rejected)
		}
	}
}

func TestPathAllowlistIgnoresUserSymlinks(t *testing.T) {
	host := createHost(t, sampleMembers)
	requireNoError(t, os.Symlink("target", host.Home+"/rw"))
	expected := host.Getenv("HOME") + "/rw"
	if os.Geteuid() == 0 { // root can edit the managed files anyway
		expected = host.Home + "/target"
	}
	actual := loadConstraints(t, host).PathAllowlists(settings.ReadWritePaths)
	if !reflect.DeepEqual(actual, [][]string{{expected}}) {
		t.Errorf("allowlists = %q, expected %s", actual, expected)
	}
}

func TestLoadRejectsContradictorySources(t *testing.T) {
	for _, c := range []struct{ first, second, expectedError string }{
		{formatProxy(`"url": "proxy.test:80"`), formatProxy(`"url": "http://PROXY.test"`), ""},
		{formatProxy(`"url": "proxy.test:80"`), formatProxy(`"url": "other.test:80"`), "the proxy differs"},
		{`"managedSettingsUrl": "https://a.test"`, `"managedSettingsUrl": "https://b.test"`, "differs from that in"},
		{"", `"passEnv": ["invalid"]`, "rejected by the validator"},
		{"", `"enabled": 1`, "expected true or false"},
	} {
		_, err := Load(createHost(t, c.first, c.second), validateTestEntry)
		if (err == nil) != (c.expectedError == "") || !strings.Contains(fmt.Sprint(err), c.expectedError) {
			t.Errorf("%s and %s: error = %v, expected %q", c.first, c.second, err, c.expectedError)
		}
	}
}

func TestLoadRejectsFilesThatOthersCanReplace(t *testing.T) {
	for name, modify := range map[string]func(*hostenv.Host) error{
		"writable file":      func(host *hostenv.Host) error { return os.Chmod(getDropInPath(host, 0), 0o664) },
		"writable directory": func(host *hostenv.Host) error { return os.Chmod(host.ManagedDir, 0o757) },
		"symlink":            func(host *hostenv.Host) error { return os.Symlink("0.json", getDropInPath(host, 1)) },
		"other owner": func(host *hostenv.Host) error {
			if os.Geteuid() == 0 {
				return os.Chown(getDropInPath(host, 0), 4242, 4242)
			}
			host.SystemConfigDir = "/"
			return nil
		},
	} {
		host := createHost(t, "")
		loadConstraints(t, host)
		requireNoError(t, modify(host))
		if _, err := Load(host, validateTestEntry); err == nil {
			t.Errorf("%s: Load returned no error, expected one", name)
		}
	}
}

func TestSyncStoresOnlyValidResponses(t *testing.T) {
	host := createHost(t, `"managedSettingsUrl": "https://a.test"`)
	syncResponse := func(response string) error {
		_, err := Sync(
			host,
			validateTestEntry,
			func(string, []settings.Entry) ([]byte, error) { return []byte(response), nil },
		)
		return err
	}
	requireNoError(t, syncResponse(`{"sandbox": {"allowBypass": false}}`))
	synced := loadConstraints(t, host)
	if _, isForced := synced.Forced()[settings.AllowBypass]; !isForced || len(ReadStamps(host)) != 4 {
		t.Errorf("entries = %v, expected a forced allowBypass, and stamps of 2 directories and 2 files", synced.Entries())
	}
	for _, response := range []string{"", "{}", "<html>", `{"sandbox": {"passEnv": ["invalid"]}}`} {
		if err := syncResponse(response); err == nil || !loadConstraints(t, host).Equal(synced) {
			t.Errorf("%q: error = %v, expected an error and unchanged constraints", response, err)
		}
	}
	requireNoError(t, os.Remove(getDropInPath(host, 0)))
	requireNoError(t, syncResponse(""))
	if constraints := loadConstraints(t, host); !constraints.IsEmpty() {
		t.Errorf("entries without a URL = %v, expected none", constraints.Entries())
	}
}
