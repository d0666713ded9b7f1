package pathhint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

func createTestHost(t *testing.T) *hostenv.Host {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{
		".ssh/id_ed25519", ".ssh/known_hosts", ".aws/config", ".config/gh/hosts.yml", ".config/tool/file", "project/file",
	} {
		path := filepath.Join(home, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))
	}
	host, hostErr := hostenv.New(home+"/project", []string{"HOME=" + home})
	if err != nil || hostErr != nil {
		t.Fatal(err, hostErr)
	}
	return host
}

func TestHintNamesNarrowestAlternative(t *testing.T) {
	host := createTestHost(t)
	rules := &pathrule.RuleSet{}
	for _, test := range []struct {
		path          string
		requiredLevel pathrule.Level
		expected      string
	}{
		{"new", pathrule.ReadWrite, "create ~/new outside the sandbox, then run with --rw ~/new"},
		{".config/new/f", pathrule.ReadWrite, "create the directory ~/.config/new outside the sandbox, then run with --rw"},
		{".config", pathrule.ReadOnly, "use --ro for only the files or subdirectories of ~/.config"},
		{".ssh/id_ed25519", pathrule.ReadOnly, "run with --ssh-agent"},
		{".ssh/known_hosts", pathrule.ReadOnly, "run with --ro ~/.ssh/known_hosts,"},
		{".aws/config", pathrule.ReadOnly, "run with --ro ~/.aws/config,"},
		{".config/tool/new", pathrule.ReadWrite, "run with --rw ~/.config/tool,"},
	} {
		decision := rules.Decide(filepath.Join(host.Home, test.path), test.requiredLevel)
		hint := NewFilter(host, rules).ReplaceUnsafeFix(decision, test.requiredLevel).Hint("")
		if actual := strings.ReplaceAll(hint, host.Home, "~"); !strings.Contains(actual, test.expected) {
			t.Errorf("the hint for %s is %q, expected %q", test.path, actual, test.expected)
		}
	}
}

func TestFixDoesNotRemoveDenialOfKeyDirectory(t *testing.T) {
	host := createTestHost(t)
	for name, expectsFix := range map[string]bool{".aws": false, ".config/tool": true} {
		path := filepath.Join(host.Home, name)
		builder := pathrule.NewBuilder()
		builder.AddGrant(&pathrule.Rule{Path: host.Home, Level: pathrule.ReadOnly})
		builder.AddRestriction(
			&pathrule.Rule{Path: path, Text: name, Source: settings.Source{Origin: settings.FromFlag}},
			nil,
		)
		rules := builder.Build()
		decision := NewFilter(host, rules).ReplaceUnsafeFix(rules.Decide(path, pathrule.ReadOnly), pathrule.ReadOnly)
		if hasFix := decision.Fix != nil; hasFix != expectsFix {
			t.Errorf("%s: the fix is %v, expected a fix: %t", name, decision.Fix, expectsFix)
		}
	}
}

func TestMayContainCredentials(t *testing.T) {
	host := createTestHost(t)
	for name, expected := range map[string]bool{
		".aws/config": true, ".config": true, "project/.env.local": true, "project/server.pem": true,
		".config/tool": false, "project/file": false,
	} {
		if actual := MayContainCredentials(host, filepath.Join(host.Home, name)); actual != expected {
			t.Errorf("MayContainCredentials(%s) = %t, expected %t", name, actual, expected)
		}
	}
}
