package git_test

import (
	"testing"

	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/internal/policytest"
)

func TestIsSafeLocation(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{"granted/HEAD": ""})
	home.CreateSymlink("project/link", "granted")
	home.Options.ReadWrite = []string{home.Path("granted")}
	resolved := home.Resolve()
	const (
		newRemote    = "[remote \"new\"]\nurl = "
		branchRemote = "[branch \"b\"]\nremote = "
	)
	for text, expected := range map[string]bool{
		branchRemote + "origin":                  true,
		newRemote + "https://h/r":                true,
		newRemote + "git@h:r":                    true,
		newRemote + "ssh://[::1]/r":              true,
		newRemote + "../granted":                 true,
		newRemote + "/srv/r.git":                 true,
		newRemote + "file:///srv/r.git":          true,
		branchRemote + "other":                   false,
		newRemote + "ext::sh":                    false,
		newRemote + "ext::[x":                    false,
		newRemote + "ext::a://[":                 false,
		newRemote + "odd://h":                    false,
		newRemote + "-oProxyCommand=x:r":         false,
		newRemote + "sub":                        false,
		newRemote + "link":                       false,
		newRemote + "file://" + home.Options.Dir: false,
		newRemote + "/proc/self/cwd/x":           false,
	} {
		config, err := gitconfig.Parse([]byte("[remote \"origin\"]\nurl = ./old\n" + text))
		policytest.RequireNoError(t, err)
		if actual := resolved.IsSafeGitLocation(config[1], config, home.Options.Dir); actual != expected {
			t.Errorf("IsSafeLocation(%q) = %t, expected %t", text, actual, expected)
		}
	}
}
