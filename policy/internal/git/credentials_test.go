package git_test

import (
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/git"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
)

const remoteURL = "https://git.test/owner/repository.git"

// runGitWithEnv runs Git in the project with the environment of the sandbox, and returns its output.
func runGitWithEnv(
	t *testing.T,
	home *policytest.Home,
	resolved *policy.Resolved,
	input string,
	args ...string,
) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir = home.Options.Dir
	cmd.Env = append(home.Load().BuildEnv(resolved).List(), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	policytest.RequireNoError(t, err)
	return string(output)
}

// newHomeWithHelper creates a repository with one HTTPS remote, whose password is in a credential helper's store.
func newHomeWithHelper(t *testing.T) *policytest.Home {
	t.Helper()
	home := policytest.NewHome(t, map[string]string{".git-credentials": "https://me:hunter2@git.test\n"})
	home.AddEnv("PATH="+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1")
	home.InitRepository("project")
	home.RunGit("project", "remote", "add", "origin", remoteURL)
	home.RunGit(".", "config", "--global", "credential.helper", "store")
	return home
}

// isInjected reports whether one of the credentials may be injected into a request to git.test.
func isInjected(t *testing.T, resolved *policy.Resolved, request string) bool {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	target, err := url.ParseRequestURI(path)
	policytest.RequireNoError(t, err)
	destination, err := netrule.ParseDestination(netrule.TCP, "git.test:443")
	policytest.RequireNoError(t, err)
	return slices.ContainsFunc(resolved.Credentials, func(candidate *credential.Credential) bool {
		_, verdict := candidate.Decide(destination, method, target)
		return verdict.Allowed
	})
}

func TestHelperPasswordIsReplacedWithPlaceholderToken(t *testing.T) {
	home := newHomeWithHelper(t)
	resolved := home.Resolve()
	if len(resolved.Credentials) != 1 {
		t.Fatalf("%d credentials, expected 1", len(resolved.Credentials))
	}
	bound := resolved.Credentials[0]
	output := runGitWithEnv(t, home, resolved, "url="+remoteURL+"\n\n", "credential", "fill")
	policytest.AssertContains(t, output, "password="+bound.Placeholder)
	secret, err := bound.Fetch(t.Context(), bound.Scopes[0])
	if expected := (credential.Secret{User: "me", Value: "hunter2"}); err != nil || secret != expected {
		t.Errorf("Fetch = %v, %v; expected %v", secret, err, expected)
	}
}

func TestCredentialIsScopedToRemotesAndArguments(t *testing.T) {
	resolved := newHomeWithHelper(t).Resolve("git", "clone", "https://git.test/owner/argument")
	for request, expected := range map[string]bool{
		"POST /owner/repository.git/git-receive-pack":                                    true,
		"GET /owner/repository/info/refs?service=git-receive-pack":                       true,
		"POST /owner/repository.git/info/lfs/objects/batch":                              true,
		"GET /owner/argument.git/info/refs?service=git-upload-pack":                      true,
		"POST /owner/argument/git-upload-pack":                                           true,
		"POST /owner/argument/git-receive-pack":                                          false,
		"GET /owner/argument/info/refs?service=git-upload-pack&service=git-receive-pack": false,
		"GET /owner/repository2/info/refs":                                               false,
		"GET /owner/repository/settings":                                                 false,
		"TRACE /owner/repository/info/refs":                                              false,
		"GET /owner/repository/info/lfs/../../../other/info/refs":                        false,
		"GET /owner/repository/objects/%2e%2e/x":                                         false,
		"GET /owner/repository/objects/%252e%252e/x":                                     false,
	} {
		if actual := isInjected(t, resolved, request); actual != expected {
			t.Errorf("%s: injected is %t, expected %t", request, actual, expected)
		}
	}
}

func TestRemoteAddedInSandboxNeedsApproval(t *testing.T) {
	const push = "POST /owner/repository.git/git-receive-pack"
	home := newHomeWithHelper(t)
	added := gitconfig.Config{{Section: "remote", Subsection: "origin", Name: "url", Value: remoteURL}}
	policytest.RequireNoError(t, git.MarkAddedRemotes(home.Load().Host, home.Path("project/.git"), nil, added))
	resolved := home.Resolve()
	if isInjected(t, resolved, push) {
		t.Error("the credential is injected before approval, expected a denial")
	}
	if _, err := resolved.ApproveRemote("unknown"); err == nil {
		t.Error("ApproveRemote(unknown) succeeded, expected an error")
	}
	_, err := resolved.ApproveRemote("origin")
	policytest.RequireNoError(t, err)
	if !isInjected(t, home.Resolve(), push) {
		t.Error("the credential is denied after approval, expected injection")
	}
}

func TestHelperIsNotUsedWithTaintedConfigOrCustomTLS(t *testing.T) {
	for expectedNote, modify := range map[string]func(*policytest.Home){
		"could have written your Git configuration": func(home *policytest.Home) { home.RecordRun(".gitconfig") },
		"TLS settings rule out interception": func(home *policytest.Home) {
			home.RunGit("project", "config", "http.https://git.test.sslVerify", "false")
		},
	} {
		home := newHomeWithHelper(t)
		modify(home)
		resolved := home.Resolve()
		policytest.AssertContains(t, strings.Join(resolved.Notes, "\n"), expectedNote)
		if len(resolved.Credentials) != 0 {
			t.Errorf("%s: %d credentials, expected 0", expectedNote, len(resolved.Credentials))
		}
	}
}

func TestUserConfigIsGrantedWithoutTokens(t *testing.T) {
	home := policytest.NewHome(t, map[string]string{
		".gitconfig": "[include]\npath = work.cfg\n[core]\nexcludesFile = ~/ignored\n[github]\ntoken = hunter2\n",
		"work.cfg": "[user]\nname = Me\n[http]\nextraHeader = Authorization: Bearer hunter2\n" +
			"[url \"https://me:hunter2@git.test/\"]\ninsteadOf = work:\n",
		"ignored":      "",
		"unreferenced": "",
	})
	resolved := home.Resolve()
	content := home.FindGrant(resolved, ".gitconfig").Content + home.FindGrant(resolved, "work.cfg").Content
	policytest.AssertContains(t, content, `name = "Me"`, "Authorization: "+credential.PlaceholderPrefix)
	policytest.AssertOmits(t, content, "hunter2")
	home.AssertLevels(resolved, map[string]pathrule.Level{"ignored": pathrule.ReadOnly, "unreferenced": pathrule.Denied})

	home.System = hostenv.Darwin
	resolved = home.Resolve()
	_, globalConfig, _ := resolved.Paths.Lookup(home.BuildEnv(resolved)["GIT_CONFIG_GLOBAL"])
	policytest.AssertContains(t, globalConfig.Content, "[include]")
	home.AssertLevels(resolved, map[string]pathrule.Level{".gitconfig": pathrule.Denied})
}

func TestRepositoryConfigIsCopiedWithoutTokens(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.InitRepository("project")
	home.RunGit("project", "remote", "add", "origin", "https://me:hunter2@git.test/owner/repository.git")
	home.RunGit("project", "config", "http.https://git.test/.extraHeader", "Authorization: Bearer hunter2")
	resolved := home.Resolve()
	content := home.FindGrant(resolved, "project/.git/config").Content
	policytest.AssertContains(t, content, "https://me:"+credential.PlaceholderPrefix)
	policytest.AssertOmits(t, content, "hunter2")

	original, err := os.ReadFile(home.Path("project/.git/config"))
	policytest.RequireNoError(t, err)
	masked := string(resolved.MaskGitConfig(append(original, "[remote \"b\"]\nurl = https://me:hunter2@b.test/\n"...)))
	policytest.AssertContains(t, masked, content)
	policytest.AssertOmits(t, masked, "hunter2")
}
