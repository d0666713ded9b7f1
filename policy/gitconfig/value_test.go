package gitconfig_test

import (
	"os/exec"
	"testing"

	"github.com/sluice/sluice/policy/gitconfig"
)

func TestIsFalseAgreesWithGit(t *testing.T) {
	for _, value := range []string{
		"", "false", "FALSE", "no", "Off", "0", "00", "-0", "+0", " 0", "0x0", "0X00", "0k", "0G",
		"true", "Yes", "on", "1", "-1", "010", "0x10", "1k", "0x", "0 ", "0kk", " no", "n", "0.0", "0b0",
	} {
		cmd := exec.CommandContext(t.Context(), "git", "-c", "test.key="+value, "config", "--type=bool", "test.key")
		output, _ := cmd.Output() // empty for a value that Git rejects
		if expected := string(output) == "false\n"; gitconfig.IsFalse(value) != expected {
			t.Errorf("IsFalse(%q) = %t, expected %t", value, !expected, expected)
		}
	}
}
