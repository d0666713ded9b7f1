package report

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

func formatPolicy(t *testing.T, options policy.Options) string {
	t.Helper()
	p, err := policy.Load(options)
	if err != nil {
		t.Fatal(err)
	}
	effective, err := DescribePolicy(p, policy.Command{})
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	if err := effective.Print(&Printer{Output: &output}); err != nil {
		t.Fatal(err)
	}
	return output.String()
}

func TestEffectivePolicyHasEachSection(t *testing.T) {
	home, project := clitest.CreateProject(t)
	clitest.WriteFile(t, home+"/data/file", "")
	t.Setenv("SERVICE_TOKEN", "secret-value")
	t.Setenv("OTHER_TOKEN", "secret-value")
	output := formatPolicy(t, policy.Options{
		ReadOnly: []string{home + "/data"},
		Secrets:  []string{"SERVICE_TOKEN=api.test"},
	})
	clitest.ExpectContains(t, output,
		"Policy in "+project, "Files: flags", "~/data", "/tmp (private to the project)", "Network\n  allowOutbound",
		"Capabilities", "not seen\n  SERVICE_TOKEN", "passes one)\n  OTHER_TOKEN")
	if strings.Contains(output, "secret-value") {
		t.Errorf("expected no secret value in:\n%s", output)
	}
}

func TestEffectivePolicyWithSandboxOff(t *testing.T) {
	clitest.CreateProject(t)
	clitest.ExpectContains(t, formatPolicy(t, policy.Options{Sandbox: new(false)}), "Sandboxing is off")
}

func TestDiffIsEscapedAndColouredOnTerminal(t *testing.T) {
	t.Setenv("NO_COLOR", "")
	t.Setenv("TERM", "xterm")
	controller, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer controller.Close()
	out := Printer{Output: terminal}
	if err := out.Print(nil, func() { out.PrintDiff("-old\n+new\a\n") }); err != nil {
		t.Fatal(err)
	}
	terminal.Close()
	output, _ := io.ReadAll(controller) // it ends with EIO
	clitest.ExpectContains(t, string(output), "\x1b[31m-old\x1b[0m", "\x1b[32m+new"+textutil.Printable("\a"))
}
