//go:build unix

package agentinstall

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/launcher/shellclient"
)

func TestWrappedTextIsInertInEveryShell(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"'", `"`, `\`, "$(id)", "`id`", "%27", "%", "\n", ";", ")", "#", " ", "!", "é", "a"}
	var script, expected strings.Builder
	for range 200 {
		var text strings.Builder
		for range 8 {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		script.WriteString(`printf '%s|' ` + quoteInert(text.String()) + "\n")
		expected.WriteString(text.String() + "|")
	}
	for _, shell := range []string{"sh", "bash"} {
		output, err := exec.Command(shell, "-c", script.String()).Output()
		if got := shellclient.Unescape(string(output)); err != nil || got != expected.String() {
			t.Errorf("%s: got %q, %v", shell, got, err)
		}
	}
}

func TestRemoveValueRevertsSetValue(t *testing.T) {
	for _, text := range []string{
		"{\n  \"a\": 1\n}\n",
		"\ufeff{\r\n\t// comment\r\n\t\"a\": 1, // another\r\n\t\"env\": {\"B\": \"2\"},\r\n}\r\n",
		`{"hooks": {"Before": [{"own": true}]}}`,
	} {
		for _, pointer := range []string{"/env/A", "/hooks/Before/-"} {
			original, _ := parseDocument([]byte(text))
			edited, _ := parseDocument([]byte(text))
			value := json.RawMessage(`{"command": "x"}`)
			if err := edited.setValue(pointer, value); err != nil {
				t.Fatal(err)
			}
			edited, err := parseDocument(edited.format())
			if err != nil {
				t.Fatal(err)
			}
			err = edited.removeValue(edited.findValue(pointer, value), original)
			if got := string(edited.format()); err != nil || got != text {
				t.Errorf("%s: got %q, %v, expected %q", pointer, got, err, text)
			}
		}
	}
}
