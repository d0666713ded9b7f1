package redact

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

const (
	testToken      = "ghp_hunter2hunter2hunter2"
	testPrivateKey = "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nhunter2\nhunter2==\n-----END PGP PRIVATE KEY BLOCK-----"
)

func mustParse(t *testing.T, format Format, text string) *Document {
	t.Helper()
	document, err := Parse(format, text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return document
}

var removalCases = []struct {
	name           string
	format         Format
	text, expected string
}{
	{
		"npmrc", Npmrc,
		"a=1 ; hunter2\n_auth = hunter2\n//h/:_authToken hunter2\n//h/:_authToken=${T}\nalways-auth=true\n" +
			"@secret:registry=https://h/\n//token.test/:username=me\nca[]=\"x\"\nkey=" + testPrivateKey,
		"a=1\n//h/:_authToken=${T}\nalways-auth=true\n@secret:registry=https://h/\n" +
			"//token.test/:username=me\nca[]=\"x\"\n",
	},
	{
		"pip", PipConfig,
		"[global]\nextra-index-url:\n  https://me:hunter2/x@h/simple\n  # hunter2\n  https://g/?token=hunter2&a=b\n" +
			"proxy = me:hunter2@proxy:3128\n",
		"[global]\nextra-index-url = \n    https://h/simple\n    https://g/?a=b\nproxy = proxy:3128\n",
	},
	{
		"properties", Properties,
		"repoPassword:hunter2\ngpr.key hunter2\n! hunter2\nx=" + strings.ReplaceAll(testPrivateKey, "\n", "\\\r\n ") +
			"\ny=" + testPrivateKey + "\npass\\u0077ord=hunter2\norg.gradle.jvmargs=-Xmx2g \\\n" +
			"  -Dpassword=\"a hunter2\"\n" +
			"name = Ren\xe9\nsonar.projectKey=app\n",
		"org.gradle.jvmargs=-Xmx2g\nname=Ren\xe9\nsonar.projectKey=app\n",
	},
	{
		"yarnrc", Yarnrc,
		"# hunter2\n\"//h/:_authToken\" hunter2\nregistry \"https://h/\"\nenv:\n" +
			"  A_TOKEN \"hunter2\"\n  B \"c\"\n--x.y true\n",
		"registry \"https://h/\"\nenv:\n  B \"c\"\n--x.y true\n",
	},
	{"yarnrc in YAML", Yarnrc, "_password: |\n  hunter2\nregistry: 'https://h/'\n", "---\nregistry: \"https://h/\"\n"},
	{
		"Go", KeyValue,
		"GOPROXY=https://a,https://me:hunter2@b|direct\nGOFLAGS=-mod=mod\n",
		"GOPROXY=https://a,https://b|direct\nGOFLAGS=-mod=mod\n",
	},
	{
		"ccache", KeyValue,
		"remote_storage = http://h/c|bearer-token=hunter2|read-only\n", "remote_storage =http://h/c|read-only\n",
	},
	{
		"mise", TOML,
		"[env] # hunter2\nZ = 'x'\nGH = \"" + testToken + "\"\nA = {value = 'hunter2', redact = true}\n" +
			"B_TOKEN = '{{ vars.b }}'\nPEM = '''\n" + testPrivateKey + "'''\n_.path = [ # hunter2\n 'bin']\n" +
			"[vars]\nb = 'hunter2'\nargs = ['--token', 'hunter2', '-v']\n[tools]\ngit-secrets = '1'\nnode = 22\n",
		"[env]\nZ = 'x'\nB_TOKEN = '{{ vars.b }}'\n_.path = ['bin']\n[vars]\nargs = ['-v']\n" +
			"[tools]\ngit-secrets = '1'\nnode = 22\n",
	},
	{
		"Cargo", CargoConfig,
		"[registries]\nx = { index = 'sparse+https://hunter2@h/i', token = 'hunter2', " +
			"credential-provider = 'cargo:token' }\n",
		"[registries]\nx = {index = \"sparse+https://h/i\", credential-provider = 'cargo:token'}\n",
	},
	{
		"Bundler", YAML,
		"---\nBUNDLE_GEM__FURY__IO: \"hunter2\"\nBUNDLE_HTTPS://H/: me:hunter2\nBUNDLE_GEM__TEST: \"rspec\"\n" +
			"BUNDLE_MIRROR__HTTPS://A__TEST/: \"https://b/\"\nBUNDLE_WITHOUT: \"development:test\"\n",
		"---\nBUNDLE_GEM__TEST: \"rspec\"\nBUNDLE_MIRROR__HTTPS://A__TEST/: \"https://b/\"\n" +
			"BUNDLE_WITHOUT: \"development:test\"\n",
	},
	{
		"YAML alias", YarnBerryConfig,
		"x: &t hunter2\nbase: &b {npmAlwaysAuth: true}\nnpmScopes:\n  s:\n    <<: *b\n    npmAuthToken: *t\nn: \"1\"\n",
		"---\nbase:\n  npmAlwaysAuth: true\nnpmScopes:\n  s:\n    <<:\n      npmAlwaysAuth: true\nn: \"1\"\n",
	},
	{"conda", YAML, "channels:\n- https://h/t/hunter2-hunter2-hunter2/c\n", "---\nchannels:\n  - \"https://h/c\"\n"},
	{
		"Maven", MavenSettings,
		"<settings xmlns='u'><!-- hunter2 --><password>${p}</password><properties><p>hunter2</p><gpg.passphrase>" +
			"<![CDATA[hunter2]]></gpg.passphrase><q>a&amp;b</q></properties><httpHeaders><property><name>X</name>" +
			"<value>hunter2</value></property></httpHeaders></settings>",
		"<settings xmlns=\"u\">\n  <password>${p}</password>\n  <properties>\n    <q>a&amp;b</q>\n" +
			"  </properties>\n</settings>\n",
	},
	{
		"NuGet", XML,
		"<?xml version='1.0' encoding='utf-16'?><c><packageSources>" +
			"<add key='secret' value='https://h/'/></packageSources>" +
			"<packageSourceCredentials><s><add key='Password' value='hunter2'/></s></packageSourceCredentials>" +
			"<config><add key='http_proxy.password' value='hunter2'/></config></c>",
		"<c>\n  <packageSources>\n    <add key=\"secret\" value=\"https://h/\"></add>\n  </packageSources>\n</c>\n",
	},
	{
		"JSON", JSON,
		`{"http-basic": {"h": {"password": "hunter2"}}, "args": ["-i", "https://me:hunter2@h/"], "n": 1.0, "x": null}`,
		`{"args": ["-i", "https://h/"], "n": 1.0, "x": null}` + "\n",
	},
	{
		"netrc", Netrc,
		"machine h login me password #hunter2 # hunter2\nmacdef m\nhunter2\n\ndefault login me password hunter2",
		"machine h login me\n",
	},
}

func TestRedactRemovesSecretsAndRetainsSettings(t *testing.T) {
	for _, test := range removalCases {
		t.Run(test.name, func(t *testing.T) {
			result := mustParse(t, test.format, test.text).Redact(Options{})
			if result.Text != test.expected || !result.HasSecrets {
				t.Errorf("HasSecrets is %t; got:\n%s\nexpected:\n%s", result.HasSecrets, result.Text, test.expected)
			}
			again := mustParse(t, test.format, result.Text).Redact(Options{})
			if again.HasSecrets {
				t.Errorf("a second pass finds a secret:\n%s", again.Text)
			}
		})
	}
}

func TestRedactBindsTokensToTheirRegistries(t *testing.T) {
	for _, test := range []struct {
		format   Format
		text     string
		expected []string
	}{
		{Npmrc, "//a/p/:_authToken=${T}\n//b/:_password=aHVudGVyMg==\n//c/:@s:_authToken='hunter2'\n" +
			"_auth=hunter2", []string{
			"https://a/p/", "https://b/", "https://c/",
		}},
		{Yarnrc, `"//a/:_authToken" hunter2`, []string{"https://a/"}},
		{PnpmConfig, "_auth:\n  https://a/:\n    '@':\n      authToken: ${T}\n", []string{"https://a/"}},
		{
			YarnBerryConfig,
			"npmRegistryServer: https://a\nnpmAuthToken: ${UNSET:-hunter2}\nnpmRegistries:\n  //b:\n" +
				"    npmAuthIdent: me:hunter2\n" +
				"npmScopes:\n  s: {npmRegistryServer: 'https://c', npmAuthToken: hunter2}\n" +
				"  t: {npmAuthToken: hunter2}\n",
			[]string{"https://a", "https://b", "https://c"},
		},
		{
			Bunfig,
			"[install]\nregistry.url = 'https://a'\nregistry.token = '$T'\n[install.scopes]\n" +
				"s = {url = 'https://b', username = 'me', password = 'hunter2'}\nt = {token = 'hunter2'}\n",
			[]string{"https://a", "https://b"},
		},
		{
			UvCredentials,
			"[[credential]]\nservice = 'https://a'\npassword = 'hunter2'\n[[credential]]\n" +
				"service = 'https://b'\ntoken = 'hunter2'\n",
			[]string{"https://a", "https://b"},
		},
		{TOML, "[[index]]\nurl = 'https://me:hunter%32@a/simple'\n", []string{"https://a/simple"}},
		{CargoConfig, "registries.x = {index = 'sparse+https://a/', token = 'hunter2'}", []string{"https://a/"}},
		{Netrc, "machine a login hunter2 password x-oauth-basic", []string{"https://a"}},
	} {
		variables := map[string]string{"T": "hunter2"}
		var registryURLs []string
		document := mustParse(t, test.format, test.text)
		result := document.Redact(Options{
			Trusted: []*Document{document},
			Getenv:  func(name string) string { return variables[name] },
			Bind: func(secret, registryURL string) string {
				if secret == "hunter2" {
					registryURLs = append(registryURLs, registryURL)
				}
				return PlaceholderPrefix
			},
		})
		if !slices.Equal(registryURLs, test.expected) || strings.Contains(result.Text, "hunter") {
			t.Errorf("bound to %q, expected %q, in:\n%s", registryURLs, test.expected, result.Text)
		}
	}
}

func TestParseErrorHasLineAndNoContent(t *testing.T) {
	for _, test := range []struct {
		format Format
		text   string
	}{
		{TOML, "a = 1\ntoken = hunter2"},
		{YAML, "a: 1\ntoken: \"hunter2"},
		{YAML, "\ntoken hunter2"},
		{YAML, "\na: " + strings.Repeat("[", 100_000)},
		{JSON, "{\n\"token\": hunter2}"},
		{XML, "<a>\n<token>hunter2</a>"},
		{PipConfig, "[global]\nhunter2"},
		{Properties, "a=1\ntoken=\\uhunter2"},
		{Yarnrc, "a b\ntoken \"hunter2"},
		{Netrc, "machine h\npassword \"hunter2"},
		{Npmrc, "a=1\nt\x00o\x00k\x00e\x00n=hunter2"},
	} {
		_, err := Parse(test.format, test.text)
		syntaxErr, isSyntaxError := errors.AsType[*SyntaxError](err)
		if !isSyntaxError || syntaxErr.Line != 2 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%.40q) returned %v, expected an error at line 2", test.text, err)
		}
	}
}

func TestCommentsCountAsSecretsOnlyWithValues(t *testing.T) {
	for comment, expected := range map[string]bool{
		"<password>repopwd</password>":     false,
		"specify username/password or key": false,
		"token = ${NPM_TOKEN}":             false,
		"See https://h.test/docs: a=b":     false,
		"<password>hunter2</password>":     true,
		"<password>\nhunter2\n</password>": true,
		"npmAuthToken: hunter2":            true,
		`"//h/:_authToken" "hunter2"`:      true,
		"old https://me:hunter2@h/":        true,
		"proxy = me:hunter2@proxy:3128":    true,
		"was " + testToken:                 true,
	} {
		result := mustParse(t, XML, "<a><!-- "+comment+" --></a>").Redact(Options{})
		if result.HasSecrets != expected || result.Text != "<a></a>\n" {
			t.Errorf("%q: got %+v, expected HasSecrets %t", comment, result, expected)
		}
	}
}
