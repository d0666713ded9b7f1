package redact

import (
	"strings"
	"testing"
)

func TestVariableWithSecretIsUnset(t *testing.T) {
	for _, variable := range []string{
		"BUNDLE_GEMS__EXAMPLE__TEST=me:x", "BUNDLE_GEM__FURY__IO=x", "BUNDLE_LOCALHOST=me:x",
		"NuGetPackageSourceCredentials_corp=Username=me;Password=x", "CARGO_REGISTRIES_CORP_TOKEN=x",
		"ORG_GRADLE_PROJECT_signingKey=x", "ORG_GRADLE_PROJECT_githubPat=x", "ORG_GRADLE_PROJECT_repoPwd=x",
		"MAVEN_GPG_PASSPHRASE=x", "POETRY_HTTP_BASIC_CORP_PASSWORD=x", "POETRY_PYPI_TOKEN_CORP=x",
		"UV_INDEX_CORP_PASSWORD=x", "COMPOSER_AUTH={}", "npm_config_//h/:_auth=x", "npm_config_otp=123456",
		"YARN_NPM_AUTH_IDENT=x", "TF_TOKEN_app_example_test=x", "OTEL_EXPORTER_OTLP_HEADERS=x-team=x",
		"DATABASE_URL=postgres://me:x@db/d", "DB=me:x@tcp(db)/d", "DB=Server=db;Password=a b;", "REGISTRY_LOGIN=me:x",
		"A=" + testToken, "A=with " + testToken, "A=" + testPrivateKey, "A=Bearer x", "A={'password': 'x'}",
		"A=LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCg==",
	} {
		name, value, _ := strings.Cut(variable, "=")
		redacted, isRetained := Variable(name, value, nil)
		if isRetained {
			t.Errorf("%s is retained as %q", variable, redacted)
		}
	}
}

func TestHarmlessVariableIsUnchanged(t *testing.T) {
	for _, variable := range []string{
		"BUNDLE_WITHOUT=development:test", "BUNDLE_BUILD__PG=--with-x", "BUNDLE_LOCAL__A___B=/src",
		"BUNDLE_PATH__SYSTEM=true",
		"BUNDLE_MIRROR__ALL=https://h/", "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token",
		"CARGO_REGISTRIES_SECRET_INDEX=sparse+https://h/", "ORG_GRADLE_PROJECT_signingKeyId=1A",
		"UV_INDEX_CORP_USERNAME=me",
		"npm_config_always_auth=true", "npm_config_auth_type=web",
		"MAVEN_OPTS=-Xmx1g  -Dtoken.check=false", "TF_LOG=debug",
		"PATH=/a/sk-learn-experiments-branch/bin:/npm_config_directory_name:/opt/node@22/bin",
		"PWD=/src", "LANGUAGE=en_US:en",
		"LS_COLORS=di=01;34:*.token=01;31", "IMAGE=app:1@sha256:ab", "PACKAGE=npm:a@1.2.3", "DOCKER_USER=1000:1000",
		"REMOTE=ssh://git@h/r", "REMOTE=git@h.test:o/r", "URL=https://h:8443/@scope/a?b=c@d", "CONFIG={ \"a\":[1] }",
		"GIT_SSH_COMMAND=ssh -o PasswordAuthentication=no", "JAVA_OPTS=-Djavax.net.ssl.trustStorePassword=changeit",
		"PS1=[\\u@\\h \\W]\\$ ", "BASH_FUNC_f%%=() { local token=$1; }", "SIGNING_PUBLIC_KEY=x", "A=",
		"ARGS=--no-token x",
	} {
		name, value, _ := strings.Cut(variable, "=")
		redacted, isRetained := Variable(name, value, nil)
		if !isRetained || redacted != value {
			t.Errorf("%s became %q (retained: %t)", variable, redacted, isRetained)
		}
	}
}

func TestVariableRetainsOptionsAroundSecret(t *testing.T) {
	for variable, expected := range map[string]string{
		"MAVEN_OPTS=-Xmx1g -Dpassword=x":                        "-Xmx1g",
		"MAVEN_ARGS=verify \"-Drepo.token=a b\"":                "verify",
		"GRADLE_OPTS=-Dhttps.proxyPassword='a b' -Da=b":         "-Da=b",
		"TF_CLI_ARGS=-no-color -backend-config=access_key=x":    "-no-color",
		"CURL_FLAGS=-s --user me:x":                             "-s",
		"MIRROR=https://me:x@h/?sig=x":                          "https://h/",
		"UV_INDEX=corp=https://h/?token=x":                      "corp=https://h/",
		"FEED=https://h/" + testToken + "/npm":                  "https://h/REDACTED/npm",
		`ENDPOINTS={"feeds":[{"endpoint":"e","password":"x"}]}`: `{"feeds": [{"endpoint": "e"}]}`,
	} {
		name, value, _ := strings.Cut(variable, "=")
		redacted, _ := Variable(name, value, nil)
		if redacted != expected {
			t.Errorf("%s became %q, expected %q", variable, redacted, expected)
		}
	}
}
