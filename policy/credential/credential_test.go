package credential

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

func parseTestScope(t *testing.T, text string, purpose Purpose) Scope {
	t.Helper()
	scope, isValid := ParseScope(text)
	if !isValid {
		t.Fatalf("expected %q to be a valid scope", text)
	}
	scope.Purpose = purpose
	return scope
}

func decideRequest(t *testing.T, scopes []Scope, request string) settings.Verdict {
	t.Helper()
	method, address, _ := strings.Cut(request, " ")
	target, err := url.Parse("https://" + address)
	if err != nil {
		t.Fatal(err)
	}
	_, verdict := (&Credential{Scopes: scopes}).Decide(parseTestScope(t, target.String(), PurposeAny).Host, method, target)
	return verdict
}

func TestDecide(t *testing.T) {
	scopes := []Scope{
		parseTestScope(t, "https://api.test/v1/", PurposeAny),
		parseTestScope(t, "https://git.test/added", PurposeUnapproved),
		parseTestScope(t, "https://git.test/fetch", PurposeGitFetch),
		parseTestScope(t, "https://git.test/push", PurposeGitAccess),
	}
	for _, test := range []struct {
		request        string
		isAllowed      bool
		expectedReason string
	}{
		{"GET api.test/v1/user", true, "it belongs to https://api.test/v1"},
		{"TRACE api.test/v1/user", false, "TRACE"},
		{"GET api.test:8443/v1/user", false, "other hosts"},
		{"GET sub.api.test/v1/user", false, "other hosts"},
		{"GET api.test/v10", false, "other paths"},
		{"GET api.test/v1/../admin", false, "other paths"},
		{"GET api.test/v1/%252e%252e/admin", false, "other paths"},
		{"GET git.test/fetch.git/info/refs?service=git-upload-pack", true, "(fetch)"},
		{"POST git.test/fetch/git-upload-pack", true, "(fetch)"},
		{"POST git.test/fetch/git-receive-pack", false, "it is only for https://git.test/fetch (fetch)"},
		{"POST git.test/push/git-receive-pack", true, "(fetch and push)"},
		{"GET git.test/push/objects/ab/cd", true, "(fetch and push)"},
		{"POST git.test/push/settings", false, "it is only for https://git.test/push"},
		{"POST git.test/added/git-upload-pack", false, "sluice trust --remote https://git.test/added"},
	} {
		verdict := decideRequest(t, scopes, test.request)
		if verdict.Allowed != test.isAllowed || !strings.Contains(verdict.Reason, test.expectedReason) {
			t.Errorf("%s: got %+v, expected allowed=%t and %q", test.request, verdict, test.isAllowed, test.expectedReason)
		}
	}
}

func TestParseBinding(t *testing.T) {
	variable, scopes, err := ParseBinding("TOKEN=*.example.test, api.test:8443")
	const expected = "TOKEN [https://*.example.test https://api.test:8443] <nil>"
	if actual := fmt.Sprintf("%s %v %v", variable, scopes, err); actual != expected {
		t.Fatalf("got %q, expected %q", actual, expected)
	}
	for host, expected := range map[string]bool{"a.example.test": true, "example.test": false, "anexample.test": false} {
		if actual := decideRequest(t, scopes, "GET "+host).Allowed; actual != expected {
			t.Errorf("%s: allowed=%t, expected %t", host, actual, expected)
		}
	}
	for _, text := range []string{"TOKEN", "=api.test", "TOKEN=*", "TOKEN=*.test", "TOKEN=192.0.2.0/24", "TOKEN=s3cret!"} {
		if _, _, err := ParseBinding(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, expected an error that omits the value", text, err)
		}
	}
}

func TestParseScopeRejectsOtherURLs(t *testing.T) {
	for _, text := range []string{"http://api.test", "https://api.test:99999", "https://", "api.test"} {
		if scope, isValid := ParseScope(text); isValid {
			t.Errorf("%q: got %v, expected a rejection", text, scope)
		}
	}
}

func TestBind(t *testing.T) {
	var set Set
	scope := parseTestScope(t, "https://api.test", PurposeAny)
	scoped := set.Bind("name", settings.Source{}, "first", scope)
	unscoped := set.Bind("name", settings.Source{}, "second")
	if !slices.Equal(set.List, []*Credential{scoped}) || !slices.Equal(set.SecretValues, []string{"first", "second"}) {
		t.Errorf("got %+v, expected the scoped credential and both values", set)
	}
	if secret, err := scoped.Fetch(t.Context(), scope); err != nil || secret.Value != "first" {
		t.Errorf("Fetch returned %v, %v; expected the bound value", secret, err)
	}
	token := scoped.Placeholder
	if len(token) != PlaceholderLength || token != NewPlaceholder("name", "first") || token == unscoped.Placeholder {
		t.Errorf(
			"got %q and %q, expected stable and distinct tokens of length %d",
			token,
			unscoped.Placeholder,
			PlaceholderLength,
		)
	}
}
