package early

import (
	"strings"
	"testing"
)

func TestPredictsSandbox(t *testing.T) {
	for commandLine, expected := range map[string]bool{
		"sluice run make":                 true,
		"sluice run --trace -- ls --help": true,
		"sluice run":                      false,
		"sluice why read x":               false,
		"sluice run --help":               false,
		"sluice run -h":                   false,
		"sluice run --no-sandbox -- make": false,
		"sluice run --session=a -- make":  false,
	} {
		if actual := predictsSandbox(strings.Fields(commandLine)); actual != expected {
			t.Errorf("predictsSandbox(%q) = %t, expected %t", commandLine, actual, expected)
		}
	}
}
