package netrule

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

// testEnvironment is a list of NAME=VALUE words.
type testEnvironment string

func (e testEnvironment) Getenv(name string) string {
	for _, word := range strings.Fields(string(e)) {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return ""
}

func (testEnvironment) ExpandPath(text, baseDir string) (string, error) {
	return path.Join(baseDir, text), nil
}

func selectUpstream(text string, origin settings.Origin, env testEnvironment) (*Upstream, error) {
	return NewUpstream(newConfig(parseEntries(text, origin)).Settings, env, "/project")
}

func TestNewUpstream(t *testing.T) {
	const withLogin = "ALL_PROXY=http://u:hunter2@a.test"
	cases := []struct {
		env                testEnvironment
		settings, expected string
	}{
		{"", "", "none"},
		{"HTTPS_PROXY=proxy.test:3128", "", "http://proxy.test:3128, and direct for plain HTTP"},
		{
			"ALL_PROXY=socks5h://[fd00::1] http_proxy=HTTPS://Proxy.Test/", "",
			"socks5://[fd00::1]:1080, and https://proxy.test:443 for plain HTTP",
		},
		{`ALL_PROXY=http://CORP\me:100%@a.test/path`, "", `http://a.test:1080 as CORP\me`},
		{"ALL_PROXY=socks://CORP%5Cme@a.test", "", `socks4://a.test:1080 as CORP\me`},
		{"ALL_PROXY=a.test NO_PROXY=x,.web.example.test.", "", "http://a.test:1080 exempt"},
		{"ALL_PROXY=a.test NO_PROXY=.eb.example.test,.*", "", "http://a.test:1080"},
		{withLogin, "", "http://a.test:1080 as u"},
		{withLogin, "url=a.test:80", "http://a.test:80 as u"},
		{withLogin, "url=b.test:80", "http://b.test:80"},
		{"ALL_PROXY=a.test NO_PROXY=.example.test", "", "http://a.test:1080 exempt"},
		{"", "url=a.test noProxy=.example.test", "http://a.test:80 exempt"},
		{"ALL_PROXY=socks6://a.test", "url=b.test", "http://b.test:80"},
		{"ALL_PROXY=a.test", "pac=file://proxy.pac", "as /project/proxy.pac says"},
		{"SECRET=hunter2", "url=a.test user=v password=${SECRET}", "http://a.test:80 as v"},
		{"", "url=a.test user=v password=${SECRET}", "$SECRET to be set"},
		{"ALL_PROXY=http://u:hunter2/#@a.test", "", "ALL_PROXY: expected a URL"},
		{"ALL_PROXY=socks6://a.test", "", "ALL_PROXY: expected a URL"},
		{"ALL_PROXY=http://u:/hunter2@a.test", "", "ALL_PROXY: expected a URL"},
		{"", "url=a.test noProxy=*.example.test:443", "http://a.test:80 exempt"},
		{"", "url=a.test noProxy=example.test:444", "http://a.test:80"},
		{"ALL_PROXY=socks5h://localhost/run/a%20b?x", "", "socks5://localhost/run/a%20b"},
		{"ALL_PROXY=socks5h://localhost/", "", "socks5://localhost:1080"},
		{"ALL_PROXY=ssh://a.test", "", "ALL_PROXY: expected a URL"},
	}
	for _, c := range cases {
		upstream, err := selectUpstream(c.settings, settings.FromFlag, c.env)
		if err == nil && upstream != nil {
			err = upstream.VariableError
		}
		actual := "none"
		if err != nil {
			actual = err.Error()
		} else if upstream != nil {
			actual = strings.TrimSuffix(fmt.Sprint(upstream, " as ", upstream.Login(upstream.Tunnel)), " as ")
			if upstream.IsExempt(newTCPDestination(t, "web.example.test:443", "")) {
				actual += " exempt"
			}
		}
		matches := actual == c.expected || (err != nil && strings.Contains(actual, c.expected))
		if !matches || strings.Contains(actual, "hunter2") {
			t.Errorf("%q with %q: %q, expected %q", c.env, c.settings, actual, c.expected)
		}
	}
}

func TestEnvironmentCannotExemptFromManagedProxy(t *testing.T) {
	for origin, expected := range map[settings.Origin]bool{settings.FromUser: true, settings.FromManaged: false} {
		upstream, err := selectUpstream("url=a.test", origin, "NO_PROXY=*")
		if err != nil || upstream.IsExempt(newTCPDestination(t, "b.test:443", "")) != expected {
			t.Errorf("%s: upstream %v, error %v, expected exempt = %t", origin, upstream, err, expected)
		}
	}
}

func TestUpstreamEqual(t *testing.T) {
	first, _ := selectUpstream("", settings.FromUser, "ALL_PROXY=u:p@a.test:80")
	for env, expected := range map[testEnvironment]bool{
		"all_proxy=http://u:p@a.test:80": true, "ALL_PROXY=u:q@a.test:80": false, "ALL_PROXY=u:p@b.test": false,
		"ALL_PROXY=u:p@a.test:80 NO_PROXY=x": false, "": false,
	} {
		second, err := selectUpstream("", settings.FromUser, env)
		if err != nil || first.Equal(second) != expected {
			t.Errorf("%q: upstream %v, error %v, expected Equal = %t", env, second, err, expected)
		}
	}
}

func TestCheckProxyEntry(t *testing.T) {
	for text, expectedValid := range map[string]bool{
		"url=a.test:3128": true, "url=http://u:hunter2@a.test": false, "url=ftp://a.test": false,
		"pac=a@b.pac": true, "pac=http://u:hunter2@a.test/pac": false,
		"password=${SECRET}": true, "password=${secret:x}": true, "password=hunter2": false,
	} {
		err := CheckProxyEntry(parseEntries(text, settings.FromUser)[0], testEnvironment(""), "/project")
		if (err == nil) != expectedValid || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: error %v, expected valid = %t and no password", text, err, expectedValid)
		}
	}
}

func TestDefaultPort(t *testing.T) {
	for scheme, expected := range map[string]uint16{
		"ws": 80, "https": 443, "ssh": 22, "git": 9418, "postgres": 5432, "socks5": 1080, "gopher": 0,
	} {
		if actual := DefaultPort(scheme); actual != expected {
			t.Errorf("DefaultPort(%q) = %d, expected %d", scheme, actual, expected)
		}
	}
}
