package gitpush

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func denyMain(ref string) settings.Verdict {
	return settings.Verdict{Allowed: ref != "refs/heads/main", Reason: "protected"}
}

func formatCommand(ref string, idLength int) string {
	return strings.Repeat("a", idLength) + " " + strings.Repeat("0", idLength) + " " + ref
}

// formatBodies returns each form of a push to ref.
func formatBodies(ref string) []string {
	const capabilities = "\x00 report-status side-band-64k"
	command := formatCommand(ref, 40)
	other := formatPacket(formatCommand("refs/heads/other", 40) + capabilities)
	return []string{
		formatPacket(command+capabilities) + "0000PACK",
		formatPacket(formatCommand(ref, 64)+"\n") + "0000",
		formatPacket("shallow "+strings.Repeat("b", 40)) + other + formatPacket(command) + "0000PACK",
		formatPacket("push-cert"+capabilities) + formatPacket("certificate version 0.1\n\n"+command[:90]) +
			formatPacket(command[90:]+"\n") + formatPacket("push-cert-end\n") + "0000PACK",
	}
}

func newPush(target, body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "http://a.test"+target, strings.NewReader(body))
}

func compress(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return compressed.String()
}

func TestOnlyProtectedReferencesAreRejected(t *testing.T) {
	for ref, expected := range map[string]bool{"refs/heads/main": true, "refs/heads/topic": false} {
		for _, body := range formatBodies(ref) {
			compressed := newPush("/r/git-receive-pack", compress(body))
			compressed.Header.Set("Content-Encoding", "gzip")
			for sent, request := range map[string]*http.Request{
				body:           newPush("/r/Git-Receive%2dPack", body),
				compress(body): compressed,
			} {
				rejection := Check(request, denyMain)
				forwarded, _ := io.ReadAll(request.Body)
				if (rejection != nil) != expected || string(forwarded) != sent {
					t.Errorf("%q: got %+v and the body %q, expected rejection = %t", body, rejection, forwarded, expected)
				}
			}
		}
	}
}

func TestUnparsablePushIsRejected(t *testing.T) {
	for body, expected := range map[string]bool{
		"0000": false, "0001": true, "zzzz": true, formatPacket("text") + "0000": true,
		formatPacket(formatCommand("refs/heads/topic", 40)):                  true,
		formatPacket(formatCommand("HEAD", 40)) + "0000":                     true,
		formatPacket(formatCommand("refs//heads/main", 40)) + "0000":         true,
		formatPacket(formatCommand("refs/./heads/main", 40)) + "0000":        true,
		formatPacket("push-cert") + formatPacket("push-cert-end\n") + "0000": true,
	} {
		if rejection := Check(newPush("/r/git-receive-pack", body), denyMain); (rejection != nil) != expected {
			t.Errorf("%q: got %+v, expected rejection = %t", body, rejection, expected)
		}
		if rejection := Check(newPush("/upload", body), denyMain); rejection != nil {
			t.Errorf("%q to another path: got %+v, expected nil", body, rejection)
		}
	}
}

func TestDumbPushIsRejected(t *testing.T) {
	for line, expected := range map[string]bool{
		"PUT /r/refs/heads/main": true, "PUT /r/refs/heads/topic": false, "GET /r/refs/heads/main": false,
	} {
		method, target, _ := strings.Cut(line, " ")
		if rejection := Check(httptest.NewRequest(method, target, nil), denyMain); (rejection != nil) != expected {
			t.Errorf("%s: got %+v, expected rejection = %t", line, rejection, expected)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, body := range append(formatBodies("refs/heads/main"), formatBodies("refs/heads/topic")...) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		request := newPush("/git-receive-pack", body)
		rejection := Check(request, denyMain)
		if forwarded, _ := io.ReadAll(request.Body); rejection == nil && string(forwarded) != body {
			t.Fatalf("%q is forwarded as %q", body, forwarded)
		}
		denyAll := func(string) settings.Verdict { return settings.Verdict{} }
		if Check(newPush("/git-receive-pack", body), denyAll) != nil {
			return
		}
		// An accepted push then has only shallow lines.
		for reader := strings.NewReader(body); ; {
			payload, isFlush, err := readPacket(reader)
			if isFlush || body == "" {
				return
			}
			if err != nil || !strings.HasPrefix(payload, "shallow ") {
				t.Fatalf("%q is accepted although every reference is denied", body)
			}
		}
	})
}
