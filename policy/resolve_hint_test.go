package policy

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

func createHomeWithKeys(t *testing.T) (string, Options) {
	t.Helper()
	homeDir, options := createHomeDir(t, map[string]string{
		".ssh/id_ed25519": "", ".ssh/known_hosts": "", "dotfiles/gnupg/private-keys-v1.d/key": "", ".aws/config": "",
		".config/gh/hosts.yml": "", ".config/tool/f": "", "data/f": "",
	})
	requireNoError(t, os.Symlink("dotfiles/gnupg", homeDir+"/.gnupg"))
	requireNoError(t, os.Symlink("..", options.Dir+"/parent"))
	return homeDir, options
}

func TestNoFixGrantsHomeOrKeyDirectory(t *testing.T) {
	homeDir, baseOptions := createHomeWithKeys(t)
	paths := strings.Fields(`~ ~/.. / parent ~/.ssh ~/.ssh/id_ed25519 ~/.gnupg ~/.gnupg/private-keys-v1.d ~/dotfiles
		~/.aws ~/.aws/config ~/.config ~/.config/gh ~/.config/tool ~/data ~/.kube`)
	secrets := strings.Fields(`.ssh .ssh/id_ed25519 dotfiles/gnupg dotfiles/gnupg/private-keys-v1.d
		.aws .config .config/gh`)
	random := rand.New(rand.NewPCG(8, 8))
	fixCount := 0
	for range 600 {
		options := baseOptions
		options.ReadOnly = chooseSubset(random, paths[3:])
		options.ReadWrite = chooseSubset(random, paths[4:])
		options.Deny = chooseSubset(random, paths[4:])
		path := pickRandom(random, paths...) + pickRandom(random, "", "", "/new", "/new/deeper")
		before := loadAndResolve(t, options)
		fix := before.Decide(path, pickRandom(random, pathrule.ReadOnly, pathrule.ReadWrite)).Fix
		if len(fix) == 0 {
			continue
		}
		fixCount++
		after := loadAndResolve(t, options.With(fix))
		for _, secret := range slices.Concat(secrets, []string{""}) {
			secret = strings.TrimSuffix(homeDir+"/"+secret, "/")
			if after.Paths.Level(secret) > before.Paths.Level(secret) {
				t.Fatalf("the fix for %s (%s) grants %s; rules: %v", path, fix, secret, options.listEntries())
			}
		}
	}
	if fixCount < 50 {
		t.Errorf("only %d denials had a fix, expected at least 50", fixCount)
	}
}

func TestFixWithoutFlagNamesConfigCommand(t *testing.T) {
	const expected = "run sluice config set allowBypass true"
	if actual := (settings.Fix{{Key: settings.AllowBypass}}).String(); actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}
