package main

import (
	"os"
	"strings"
	"testing"
)

func TestRunsScriptFileIgnoresValuesOfOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"script", "pipefail", "extglob", "+e"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for commandLine, expected := range map[string]bool{
		"bash script -c":             true,
		"bash -euo pipefail script":  true,
		"bash --noprofile script":    true,
		"bash missing":               false,
		"bash -c script":             false,
		"bash -s script":             false,
		"bash -o pipefail -c text":   false,
		"bash +O extglob -c text":    false,
		"bash +e -c text":            false,
		"bash --rcfile script -i":    false,
		"bash --init-file script -i": false,
	} {
		if actual := runsScriptFile(strings.Fields(commandLine)); actual != expected {
			t.Errorf("runsScriptFile(%q) = %t, expected %t", commandLine, actual, expected)
		}
	}
}
