package event

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

func TestFromProxyKeepsEveryKeyOfTheDecision(t *testing.T) {
	decision := proxy.Event{
		Time:        time.Unix(1, 0),
		Inbound:     proxy.Connect,
		Destination: netrule.Destination{Protocol: netrule.TCP, Name: "a.example.test", Port: 443},
		Verdict:     settings.Verdict{Reason: "reason"},
		Credential:  "TOKEN",
		Via:         "upstream",
		Failure:     &proxy.Failure{Stage: proxy.Connecting, Err: errors.New("refused")},
		Sent:        1,
		Received:    2,
	}
	decisionJSON, _ := json.Marshal(decision)
	actual, err := json.Marshal(FromProxy(decision))
	expected := `{"v":0,"kind":"network","run":"","command":"",` + string(decisionJSON[1:])
	if string(actual) != expected || err != nil {
		t.Errorf("got %s, %v; expected %s", actual, err, expected)
	}
}

func TestSummaryNamesTheOperation(t *testing.T) {
	destination := netrule.Destination{Protocol: netrule.TCP, Name: "a.example.test", Port: 443}
	for expected, e := range map[string]Event{
		"blocked reading /a: ":         {Kind: File, Path: "/a", Access: pathrule.AccessRead},
		"blocked writing /a: ":         {Kind: File, Path: "/a", Access: pathrule.AccessWrite},
		"blocked a change to /a: ":     New(GitConfig, "/a", settings.Verdict{}),
		"quarantined a change to /a: ": {Kind: Quarantine, Path: "/a"},
		"blocked a.example.test:443: ": {Kind: Network, Destination: destination},
	} {
		if !strings.HasPrefix(e.Summary(), expected) || !e.Denied() {
			t.Errorf("Summary() = %q, expected a denial that starts with %q", e.Summary(), expected)
		}
		if hasAdvice := e.Advice() != ""; hasAdvice != (e.Kind == Quarantine) {
			t.Errorf("%s: Advice() = %q without a fix, expected advice only for a quarantine", e.Kind, e.Advice())
		}
	}
}
