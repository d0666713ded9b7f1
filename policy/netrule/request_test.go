package netrule

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/policy/settings"
)

// parseRequestEntries parses rules that are separated by "; ". One starts with "+" to allow requests, with "-" to
// block them, or has the format of parseEntries.
func parseRequestEntries(text string) []settings.Entry {
	var entries []settings.Entry
	for rule := range strings.SplitSeq(text, "; ") {
		switch rule[0] {
		case '+':
			entries = append(entries, settings.Entry{Key: settings.AllowedRequests, Text: rule[1:]})
		case '-':
			entries = append(entries, settings.Entry{Key: settings.BlockedRequests, Text: rule[1:]})
		default:
			entries = append(entries, parseEntries(rule, settings.FromUser)...)
		}
	}
	return entries
}

// parseTestRequest parses "METHOD PATH [body] [Name:value]".
func parseTestRequest(text string) Request {
	words := strings.Fields(text)
	request := Request{Method: words[0], Header: http.Header{}}
	request.Path, request.Query, _ = strings.Cut(words[1], "?")
	for _, word := range words[2:] {
		if name, value, isHeader := strings.Cut(word, ":"); isHeader {
			request.Header.Add(name, value)
		} else {
			request.HasBody = true
		}
	}
	return request
}

func decideTestRequest(rules *RuleSet, dst Destination, request Request) settings.Verdict {
	verdict := rules.Decide(dst)
	if verdict.Allowed && rules.FiltersRequests(dst) {
		return rules.DecideRequest(dst, request)
	}
	return verdict
}

func TestDecideRequest(t *testing.T) {
	const gitFetch = "POST /r.git/git-upload-pack body Content-Type:" + gitFetchType
	dst := newTCPDestination(t, "x.a.test:443", "203.0.113.1")
	for _, test := range []struct{ rules, allowed, denied string }{
		{"+get, head x.a.test/v1/**", "GET /v1|HEAD /v1/a/b|GET /v1//a", "POST /v1/a|GET /v10|GET /V1/a|GET /v1;x/a"},
		{"+GET *.a.test:443/*/b*.tgz", "GET /a/b.tgz|GET /a/b%31.tgz", "GET /a/c/b.tgz|GET /a/b.tgz/|GET //b.tgz"},
		{"+GET x.a.test/%2A", "GET /*", "GET /a"},
		{"+READ *", "GET /|OPTIONS /a|" + gitFetch, "GET / body|POST /git-upload-pack|PUT /a|READ /|get /"},
		{"+READ *", "GET /r/info/refs?service=git-upload-pack", "GET /r/info/refs?service=git-receive-pack"},
		{"+READ *", "GET /a.b/..c|GET /a%20b", "GET /a/../b|GET /%2e%2E/b|GET /..;/b|GET /a%2fb|GET /a%5cb|GET /%252e"},
		{"+READ *", "GET /?method=x", "GET /?%5fmethod=PUT|GET / X_HTTP_Method_Override:PUT|GET /%00|GET /%zz|GET a"},
		{"+READ x.a.test/@scope/*", "GET /@scope%2fname|GET /%40scope%2Fname", "GET /@scope%2f..|GET /@other%2fname"},
		{"+READ *; +UPGRADE x.a.test/ws", "GET /ws Upgrade:WebSocket", "GET /a Upgrade:websocket|GET /ws Upgrade:h2c"},
		{"+UPGRADE *", "GET / Upgrade:websocket", "DELETE / Upgrade:websocket|GET / Upgrade:websocket body"},
		{"+READ *; allow=x.a.test; -DELETE *", "POST /a", "DELETE /a|delete /a|GET / Upgrade:websocket"},
		{"+* x.a.test; -POST a.test/gists/**", "POST /other|GET /gists", "POST /Gists|POST //gists/|POST /gists;x/1"},
		{"-READ x.a.test/secret/", "POST /secret", "GET /secret body|HEAD /%73ecret"},
		{"-PUT x.a.test/*", "PUT /a/b", "PUT /a|PUT /@scope%2fname"},
	} {
		rules := compileConfig(t, newConfig(parseRequestEntries(test.rules)))
		for requests, expected := range map[string]bool{test.allowed: true, test.denied: false} {
			for text := range strings.SplitSeq(requests, "|") {
				if verdict := decideTestRequest(rules, dst, parseTestRequest(text)); verdict.Allowed != expected {
					t.Errorf("%s: %s: %+v, expected Allowed = %t", test.rules, text, verdict, expected)
				}
			}
		}
	}
}

func TestFiltersRequests(t *testing.T) {
	for _, test := range []struct {
		rules, hostPort, addr string
		expected              bool
	}{
		{"+GET a.test", "a.test:22", "203.0.113.1", true},
		{"+GET a.test:443; allow=a.test:22", "a.test:22", "203.0.113.1", false},
		{"+READ *; allow=a.test", "a.test:443", "203.0.113.1", false},
		{"+READ *; lan=on", "nas:80", "10.0.0.1", true},
		{"+READ *; local=localhost:5432", "127.0.0.1:5432", "", false},
		{"+READ *; local=nas", "nas:80", "10.0.0.1", false},
		{"+READ nas/npm/**; local=nas", "nas:80", "10.0.0.1", true},
		{"-POST a.test", "b.test:443", "203.0.113.1", false},
		{"-POST 203.0.113.1", "b.test:443", "203.0.113.1", true},
		{"-POST *; local=nas", "nas:80", "10.0.0.1", true},
	} {
		rules := compileConfig(t, newConfig(parseRequestEntries(test.rules)))
		if actual := rules.FiltersRequests(newTCPDestination(t, test.hostPort, test.addr)); actual != test.expected {
			t.Errorf("%s: FiltersRequests(%s) = %t, expected %t", test.rules, test.hostPort, actual, test.expected)
		}
		if datagramRules := rules.DatagramRules(); datagramRules != nil {
			t.Errorf("%s: got datagram rules %v, expected none", test.rules, datagramRules)
		}
	}
}

func TestManagedRequestRulesMustAlsoMatch(t *testing.T) {
	config := newConfig(parseRequestEntries("allow=a.test; +* b.test/v1/**"))
	config.ManagedAllowedHosts = []Allowlist{{Entries: parseRequestEntries("+READ *")}}
	rules := compileConfig(t, config)
	for _, host := range []string{"a.test:443", "b.test:443"} {
		dst := newTCPDestination(t, host, "203.0.113.1")
		if verdict := decideTestRequest(rules, dst, parseTestRequest("GET /v1/x")); !verdict.Allowed {
			t.Errorf("GET %s: %+v, expected it to be allowed", host, verdict)
		}
		if verdict := decideTestRequest(rules, dst, parseTestRequest("PUT /v1/x")); verdict.Allowed || verdict.Fix != nil {
			t.Errorf("PUT %s: %+v, expected a denial without a fix", host, verdict)
		}
	}
}

func TestInvalidRequestRulesAreRejected(t *testing.T) {
	for _, text := range []string{
		"a.test", "GET", "GET POST a.test", "GET, a.test", "GET https://a.test/", "GET a.test/a?b", "GET a.test/a**",
		"GET a.test/../b", "GET a.test/%zz", "GET /v1",
	} {
		if err := CheckHostEntry(settings.Entry{Key: settings.BlockedRequests, Text: text}); err == nil {
			t.Errorf("%q is accepted, expected an error", text)
		}
	}
}

func TestRequestRulesAgreeWithAGlobLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 16))
	dst := newTCPDestination(t, "a.test:443", "203.0.113.1")
	joinRandom := func(segments ...string) (text string) {
		for range 1 + random.IntN(4) {
			text += "/" + chooseRandom(random, segments...)
		}
		return text
	}
	for range 300 {
		globs := make([]string, 3)
		for index := range globs {
			globs[index] = joinRandom("a", "b", "ab", "*", "a*", "*b", "**", "a*b") + "/end"
		}
		rules := compileConfig(t, newConfig(parseRequestEntries("+GET a.test"+strings.Join(globs, "; +GET a.test"))))
		for range 20 {
			request := Request{Method: "GET", Path: joinRandom("a", "b", "ab", "acb") + "/end"}
			expected := doublestar.MatchUnvalidated("{"+strings.Join(globs, ",")+"}", request.Path)
			if verdict := rules.DecideRequest(dst, request); verdict.Allowed != expected {
				t.Fatalf("%q: %s: %+v, expected Allowed = %t", globs, request.Path, verdict, expected)
			}
		}
	}
}

// FuzzDecideRequest checks that a server that decodes and cleans an allowed path stays within the rules,
// and that the fix for a denial allows the request.
func FuzzDecideRequest(f *testing.F) {
	for _, seed := range []string{"/public/a", "/public/../x", "/public/%2e%2e/x", "/public//secret", "/x*", "/@a%2fb"} {
		f.Add("GET", seed)
	}
	entries := parseRequestEntries("+READ a.test/public/**; -* a.test/public/secret/**")
	rules := compileConfig(f, newConfig(entries))
	dst := newTCPDestination(f, "a.test:443", "203.0.113.1")
	f.Fuzz(func(t *testing.T, method, escapedPath string) {
		request := Request{Method: method, Path: escapedPath}
		verdict := rules.DecideRequest(dst, request)
		decoded, _ := url.PathUnescape(escapedPath)
		served := path.Clean(decoded) + "/"
		isPermitted := strings.HasPrefix(served, "/public/") && !strings.HasPrefix(served, "/public/secret/")
		if verdict.Allowed && (!isPermitted || !request.hasSafeMethod()) {
			t.Fatalf("%s %q is allowed, and is served as %q", method, escapedPath, served)
		}
		if len(verdict.Fix) == 0 || verdict.Fix[0].RemoveFrom != nil {
			return
		}
		config := newConfig(entries)
		config.Settings.Add(settings.Entry{Key: settings.AllowedRequests, Text: verdict.Fix[0].Value})
		if fixed := compileConfig(t, config).DecideRequest(dst, request); !fixed.Allowed {
			t.Fatalf("%s %q is denied after the fix %q: %+v", method, escapedPath, verdict.Fix[0].Value, fixed)
		}
	})
}

func BenchmarkDecideRequest(b *testing.B) {
	for _, ruleCount := range []int{1, 10_000} {
		b.Run(fmt.Sprint(ruleCount), func(b *testing.B) {
			var entries []settings.Entry
			for index := range ruleCount {
				entries = append(entries, parseRequestEntries(fmt.Sprintf("+GET a.test/v1/item%d-*/**", index))...)
			}
			rules := compileConfig(b, newConfig(entries))
			dst := newTCPDestination(b, "a.test:443", "203.0.113.1")
			for b.Loop() {
				if !decideTestRequest(rules, dst, Request{Method: "GET", Path: "/v1/item0-a/b"}).Allowed {
					b.Fatal("the request is denied")
				}
			}
		})
	}
}

func TestDecideRefUpdate(t *testing.T) {
	rules := compileConfig(t, newConfig([]settings.Entry{
		{Key: settings.ProtectedBranches, Text: "refs/heads/main"},
		{Key: settings.ProtectedBranches, Text: " release/* "},
	}))
	for ref, expected := range map[string]bool{
		"refs/heads/main": false, "refs/heads/Main": false, "refs/heads/release/1": false,
		"refs/heads/release/1/fix": false, "refs/heads/main2": true, "refs/heads/fix/main": true, "refs/tags/main": true,
	} {
		if verdict := rules.DecideRefUpdate(ref); verdict.Allowed != expected {
			t.Errorf("%s: %+v, expected Allowed = %t", ref, verdict, expected)
		}
	}
	for _, text := range []string{"", "a[", "refs/tags/v1", "origin main"} {
		if CheckBranchEntry(settings.Entry{Key: settings.ProtectedBranches, Text: text}) == nil {
			t.Errorf("%q is accepted, expected an error", text)
		}
	}
}
