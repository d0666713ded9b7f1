package diagnosis_test

import (
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/internal/policytest"
)

func TestFindingsNeedEvidence(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		".gitconfig":        "[commit]\ngpgSign = yes\n",
		".gnupg/pubring":    "",
		"project/Makefile":  "deploy:\n\tpush $(DEPLOY_TOKEN)\n",
		"project/deploy.py": "import os\nos.environ['DEPLOY_TOKEN']\n",
		"project/other.py":  "import os\nos.environ['DEPLOY_TOKEN_FILE']\n",
	})
	home.AddEnv("DEPLOY_TOKEN=dummy", "DISPLAY=:0")
	for _, test := range []struct {
		script   string
		failure  policy.Failure
		expected string
	}{
		{"make deploy", policy.Failure{Status: 2}, "Makefile uses $DEPLOY_TOKEN"},
		{"python3 deploy.py", policy.Failure{Status: 1}, "deploy.py uses $DEPLOY_TOKEN"},
		{"python3 other.py", policy.Failure{Status: 1}, ""},
		{"grep -q x deploy.py", policy.Failure{Status: 1}, ""},
		{"./program", policy.Failure{Status: 1, Output: "DEPLOY_TOKEN is not set"}, "the output names $DEPLOY_TOKEN"},
		{"xterm -display $DISPLAY", policy.Failure{Status: 1}, ""},
		{"git commit", policy.Failure{Status: 128}, "GPG"},
		{"git commit", policy.Failure{Status: 1}, ""},
		{"git commit", policy.Failure{Status: 128, Output: "fatal: not a git repository"}, ""},
		{"./release", policy.Failure{Status: 1, Output: "fatal: failed to write commit object"}, "GPG"},
		{"chromium", policy.Failure{Status: 1}, "user namespace"},
		{"chromium --no-sandbox", policy.Failure{Status: 1}, ""},
		{"npm test", policy.Failure{Status: 1, Output: "FATAL: No usable sandbox!"}, "user namespace"},
	} {
		findings := home.Load().Diagnose(home.Resolve("sh", "-c", test.script), test.failure)
		switch {
		case test.expected == "" && len(findings) == 0:
		case test.expected != "" && len(findings) == 1:
			policytest.AssertContains(t, findings[0].Reason, test.expected)
		default:
			t.Errorf("%s with %+v: got %+v, expected %q", test.script, test.failure, findings, test.expected)
		}
	}
}
