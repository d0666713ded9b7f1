package registries

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestBuildRulesOmitsCredentials(t *testing.T) {
	registries, err := parseRegistries(Npm, []string{"https://u:secret@A.test:8443/secret/npm/?secret", "file:///x"})
	if err != nil || len(registries) != 1 {
		t.Fatalf("registries = %v, error = %v, expected one registry", registries, err)
	}
	rules := registries[0].BuildRules()[:2]
	expected := []string{"READ a.test:8443/**", "POST a.test:8443/*/*/-/npm/v1/security/advisories/bulk"}
	if !slices.Equal(rules, expected) {
		t.Errorf("rules = %q, expected %q", rules, expected)
	}
}

func TestParseRegistriesSkipsInvalidURLs(t *testing.T) {
	for _, text := range []string{"https://*.a.test/secret", "https://u:secret@/", "https://u:secret@a b/"} {
		registries, err := parseRegistries(Static, []string{text, "https://valid.test"})
		if err == nil || strings.Contains(err.Error(), "secret") || len(registries) != 1 {
			t.Errorf("%q: registries = %v, error = %v, expected one registry and an error", text, registries, err)
		}
	}
}

func TestParseGoURLs(t *testing.T) {
	urls := parseGoURLs("https://a.test|b.test,direct\nsum.test+key\n")
	expected := []string{"https://a.test", "https://b.test", "https://sum.test"}
	if !slices.Equal(urls, expected) {
		t.Errorf("urls = %q, expected %q", urls, expected)
	}
}

func TestListDownloadServers(t *testing.T) {
	documents := map[string]string{
		"/index/config.json": `{"dl": "https://files.test/{crate}/{version}", "api": "https://api.test"}`,
		"/index/pip/":        `<a href="https://about.test/"></a><a href="https://files.test/pip.whl#sha256=0"></a>`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, documents[r.URL.Path])
	}))
	defer server.Close()
	for _, protocol := range []Protocol{CargoIndex, PythonIndex} {
		indexes, _ := parseRegistries(protocol, []string{server.URL + "/index/"})
		servers, err := indexes[0].ListDownloadServers(t.Context(), server.Client().Transport)
		if err != nil || len(servers) != 1 || servers[0].URL.Host != "files.test" {
			t.Errorf("protocol %d: servers = %v, error = %v, expected files.test", protocol, servers, err)
		}
	}
}
