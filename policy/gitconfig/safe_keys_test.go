package gitconfig_test

import (
	"testing"

	"github.com/sluice/sluice/policy/gitconfig"
)

func TestHasSafeKey(t *testing.T) {
	for text, expected := range map[string]bool{
		"[User]\nName = x":                      true,
		"[core]\nsparseCheckout":                true,
		"[submodule \"a\"]\nupdate = rebase":    true,
		"[extensions]\nrefStorage = reftable":   true,
		"[remote \"a\"]\nurl = x":               true,
		"[submodule \"a\"]\nupdate = !x":        false,
		"[extensions]\nrefStorage = files:///x": false,
		"[core]\nsshCommand = x":                false,
		"[core \"\"]\nautocrlf":                 false,
		"[user]\nname = x\\\\\n[core] editor=x": false,
		"[include]\npath = x":                   false,
	} {
		config, err := gitconfig.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if actual := config[len(config)-1].HasSafeKey(); actual != expected {
			t.Errorf("HasSafeKey(%q) = %t, expected %t", text, actual, expected)
		}
	}
}
