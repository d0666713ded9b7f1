package discovery_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

func TestRegistryTokensAreBoundToTheirHosts(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		".npmrc": "\ufeff//a.test/npm/:_authToken=S1\r\n//b.test:8443/:_password=\"UzI=\"\r\n" +
			"//c.test/:_authToken=${T}\r\n_auth=S0\r\n; //d.test/:_authToken=S0\r\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://me:S%404@e.test/simple\n" +
			"# index-url = https://me:S0@old.test/\nextra-index-url = http://me:S0@plain.test/\n",
		".cargo/config.toml": "[registries.x]\n\nindex = \"sparse+https://f.test/i/\"\n[net]\nretry = 1\n",
		".cargo/credentials.toml": "[registry]\ntoken = \"S0\"\n\n[registries.x]\ntoken = \"Bearer S5\"\n" +
			"[registries.y]\ntoken = \"S0\"\n",
		".m2/settings.xml": `<settings><servers><server><id>g</id><password>S&amp;6</password></server>
			<server><id>z</id><password>S0</password></server>
			<server><id>h</id><configuration><httpHeaders>
			<property><name>Private-Token</name><value>S7</value></property>
			</httpHeaders></configuration></server></servers>
			<mirrors><mirror><id>g</id><url>https://g.test/m</url></mirror>
			<mirror><id>h</id><url>https://h.test/m</url></mirror></mirrors></settings>`,
		".netrc": "# password S0\nmachine i.test login me password \"S 8\"\ndefault login me password S0\n",
	})
	home.AddEnv("T=S3", "UV_INDEX_URL=https://me:S9@j.test/simple")
	resolved := home.Resolve("make")
	visibleText := home.BuildEnv(resolved)["UV_INDEX_URL"]
	for _, rule := range resolved.Paths.Rules() {
		if pathutil.Within(rule.Path, home.Dir) {
			visibleText += rule.Content
		}
	}
	policytest.AssertOmits(t, visibleText, "S0")
	var actual []string
	for _, bound := range resolved.Credentials {
		secret, err := bound.Fetch(t.Context(), bound.Scopes[0])
		policytest.RequireNoError(t, err)
		actual = append(actual, fmt.Sprint(bound.Scopes[0].Host, "=", secret.Value))
		policytest.AssertOmits(t, visibleText, secret.Value)
		if secret.Value != "S2" { // its placeholder token is in base64
			policytest.AssertContains(t, visibleText, bound.Placeholder)
		}
	}
	expected := []string{
		"i.test:443=S 8", "a.test:443=S1", "b.test:8443=S2", "c.test:443=S3", "e.test:443=S@4", "f.test:443=Bearer S5",
		"g.test:443=S&6", "h.test:443=S7", "j.test:443=S9",
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("bound %q, expected %q", actual, expected)
	}
}

func TestInstallDirectoryConfigsAreRedacted(t *testing.T) {
	const (
		npmrc         = "registry=https://r.test/\n//r.test/:_authToken=hunter2\n"
		pipConfig     = "[global]\nindex-url = https://me:hunter2@r.test/\n"
		gitConfig     = "[remote \"origin\"]\nurl = https://hunter2@r.test/\n"
		mavenSettings = "<settings><url>https://r.test/</url><password>hunter2</password></settings>"
		cleanConfig   = ".nvm/versions/node/v20/etc/npmrc"
	)
	configs := map[string]string{
		".nvm/.npmrc":                                  npmrc,
		".nvm/versions/node/v22/etc/npmrc":             npmrc,
		".nvm/.git/config":                             gitConfig,
		".asdf/installs/nodejs/22/etc/npmrc":           npmrc,
		".asdf/plugins/a/.git/config":                  gitConfig,
		".volta/tools/image/node/22/etc/npmrc":         npmrc,
		".pyenv/versions/3.13/envs/a/pip.conf":         pipConfig,
		".sdkman/candidates/maven/3/conf/settings.xml": mavenSettings,
		".local/share/mise/installs/python/3/pip.conf": pipConfig,
		".local/share/uv/tools/a/uv-receipt.toml":      "index = 'https://me:hunter2@r.test/'",
		".local/share/pipx/venvs/a/pipx_metadata.json": `{"pip_args": ["-i", "https://me:hunter2@r.test/"]}`,
		".config/mise/config.toml":                     "[env]\nA = 'https://r.test/'\nA_TOKEN = 'hunter2'\n",
		"venv/pip.conf":                                pipConfig,
		"conda/.condarc":                               "channels: ['https://me:hunter2@r.test/']",
		"maven/conf/settings.xml":                      mavenSettings,
		".nvm/named-by-variable":                       npmrc,
		"system.gitconfig":                             "[url \"https://me:hunter2@r.test/\"]\ninsteadOf = work:\n",
	}
	files := map[string]string{"maven/bin/mvn": "", "maven/lib/a": "", cleanConfig: "a=b\n"}
	maps.Copy(files, configs)
	home := policytest.NewHome(t, files)
	home.AddEnv("VIRTUAL_ENV="+home.Path("venv"), "CONDA_PREFIX="+home.Path("conda"), "PATH="+home.Path("maven/bin"),
		"NPM_CONFIG_GLOBALCONFIG="+home.Path(".nvm/named-by-variable"), "GIT_CONFIG_SYSTEM="+home.Path("system.gitconfig"))
	resolved := home.Resolve("true")
	for name := range configs {
		content := home.FindGrant(resolved, name).Content
		if !strings.Contains(content, "r.test/") || strings.Contains(content, "hunter2") {
			t.Errorf("%s has the content %q, expected the URL without the token", name, content)
		}
	}
	if grant := home.FindGrant(resolved, cleanConfig); grant.Path != home.Path(".nvm") {
		t.Errorf("a file without secrets has the grant %+v, expected that of ~/.nvm", grant)
	}

	home.RecordRun()
	home.WriteFile(cleanConfig, npmrc)
	policytest.AssertContains(t, home.FindGrant(home.Resolve("true"), cleanConfig).Content, credential.PlaceholderPrefix)
}

func TestUnparsableConfigIsOmittedWithWarning(t *testing.T) {
	configs := map[string]string{
		".yarnrc.yml":                "npmAuthToken: \"hunter2",
		".pyenv/versions/3/pip.conf": "hunter2",
		".nvm/.npmrc":                strings.Repeat("hunter2\n", 1<<18), // over the size limit
	}
	home := policytest.NewHome(t, configs)
	home.WriteFile(".npmrc", "a=b")
	resolved := home.Resolve("yarn")
	warnings := strings.Join(resolved.Warnings, "\n")
	expected := map[string]pathrule.Level{".npmrc": pathrule.ReadOnly}
	for name := range configs {
		expected[name] = pathrule.Denied
		policytest.AssertContains(t, warnings, "~/"+name+" is omitted")
	}
	home.AssertLevels(resolved, expected)
	policytest.AssertOmits(t, warnings, "hunter2")
}

func TestTaintedConfigDoesNotRedirectToken(t *testing.T) {
	for name, content := range map[string]string{
		".cargo/config.toml":    "registries.x.index = 'sparse+https://r.test/'",
		".config/pnpm/auth.ini": "//r.test/:_authToken=${T}",
		".nvm/.npmrc":           "//r.test/:_authToken=${T}",
	} {
		home := policytest.NewHome(t, map[string]string{
			".cargo/credentials.toml": "registries.x.token = 'hunter2'",
			name:                      content,
		})
		home.AddEnv("T=hunter2")
		if count := len(home.Resolve("make").Credentials); count != 1 {
			t.Errorf("%s binds %d tokens, expected 1", name, count)
		}
		home.RecordRun(name)
		if count := len(home.Resolve("make").Credentials); count != 0 {
			t.Errorf("%s binds %d tokens after a run could write it, expected 0", name, count)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	for _, fileCount := range []int{0, 300_000} {
		b.Run(fmt.Sprint(fileCount, " files"), func(b *testing.B) {
			home := policytest.NewHome(b, map[string]string{
				"project/go.mod": "", "go/pkg/mod/x": "", ".cache/go-build/x": "", ".local/bin/x": "",
				"project/.git/config": "[core]\n", ".gitconfig": "[user]\nname=x\n",
			})
			for index := range fileCount {
				home.WriteFile(fmt.Sprint("project/", index/500, "/", index), "")
			}
			home.AddEnv("PATH=" + os.Getenv("PATH"))
			loaded := home.Load()
			for b.Loop() {
				_, err := loaded.Resolve(policy.Command{Args: []string{"sh", "-c", "git status && go build ./..."}})
				policytest.RequireNoError(b, err)
			}
		})
	}
}
