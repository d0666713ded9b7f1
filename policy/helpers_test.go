package policy

import (
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

func TestMain(m *testing.M) {
	newHost = newTestHost
	os.Exit(m.Run())
}

// newTestHost returns a host whose managed settings are in ~/.managed and may belong to the current user.
func newTestHost(dir string, environ []string) (*hostenv.Host, error) {
	host, err := hostenv.New(dir, environ)
	if err != nil {
		return nil, err
	}
	host.TmpDir = "/no-such-tmp" // the tests' home directories are in /tmp
	host.ManagedDir = filepath.Join(host.Home, ".managed")
	host.SystemConfigDir = host.Home
	return host, nil
}

var testHostNetwork = netrule.HostNetwork{
	Prefixes: []netip.Prefix{netip.MustParsePrefix("192.168.1.5/24")},
	Search:   []string{"corp.test"},
}

func compileTestNetwork(t testing.TB, options Options) *netrule.RuleSet {
	t.Helper()
	var merged settings.Settings
	merged.Add(options.listEntries()...)
	rules, err := netrule.New(netrule.Config{Settings: &merged, HostNetwork: testHostNetwork})
	requireNoError(t, err)
	return rules
}

// newDestination returns a TCP destination. answer is the address that its name resolved to, or "".
func newDestination(t testing.TB, hostPort, answer string) Destination {
	t.Helper()
	dst, err := ParseDestination(TCP, hostPort)
	if err != nil {
		t.Fatal(err)
	}
	if answer != "" {
		dst.Addr = netip.MustParseAddr(answer)
	}
	return dst
}

// createHomeDir creates a home directory with files, and returns it with options whose working directory is its "project".
func createHomeDir(t testing.TB, files map[string]string) (string, Options) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	requireNoError(t, os.Mkdir(dir+"/project", 0o755))
	for name, content := range files {
		requireNoError(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		requireNoError(t, os.WriteFile(dir+"/"+name, []byte(content), 0o755))
	}
	return dir, Options{Dir: dir + "/project", Environ: []string{"HOME=" + dir}}
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadAndResolve(t testing.TB, options Options, args ...string) *Resolved {
	t.Helper()
	p, err := Load(options)
	requireNoError(t, err)
	resolved, err := p.Resolve(Command{Args: args})
	requireNoError(t, err)
	return resolved
}

func pickRandom[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }
