package main

import (
	"bufio"
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/cmd/internal/clitest"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
)

func TestConfigEditsUserSettings(t *testing.T) {
	clitest.CreateProject(t)
	expectOutput(t, "config set allowOutbound false", 0, "set allowOutbound false")
	expectOutput(t, "config get allowOutbound", 0, "false\n")
	expectOutput(t, "config add allowedHosts a.test", 0, "now only the hosts in allowedHosts")
	expectOutput(t, "config --json", 0, `"a.test"`)
	expectOutput(t, "status", 0, "Sandboxing is on", "1 listed")
	expectOutput(t, "config remove allowOutbound", 0, "remove allowOutbound\n")
	expectOutput(t, "config get allowOutbound", 0, "true\n")
	expectOutput(t, "config schema", 0, `"properties"`)
}

func TestSettingsAreReadOnlyInsideSandbox(t *testing.T) {
	clitest.CreateProject(t)
	expectOutput(t, "enable", 0, "set enabled true")
	t.Setenv("SLUICE_SANDBOX", "1")
	expectOutput(t, "disable", report.ExitNotStarted, "cannot be changed from inside a sandbox")
	expectOutput(t, "review", report.ExitNotStarted, "cannot be reviewed from inside a sandbox")
	expectOutput(t, "status", 0, "inside a sandbox")
}

func TestDisableAndEnable(t *testing.T) {
	clitest.CreateProject(t)
	expectOutput(t, "disable", 0, "set enabled false")
	expectOutput(t, "status", 0, "Sandboxing is off")
	expectOutput(t, "policy", 0, "Sandboxing is off")
	expectOutput(t, "why write /etc/hosts", 0, "sandboxing is off")
	expectOutput(t, "enable", 0, "set enabled true")
	expectOutput(t, "why write /etc/hosts", exitDenied, "denied: write /etc/hosts")
}

func TestProjectGrantsApplyOnlyWhileTrusted(t *testing.T) {
	home, _ := clitest.CreateProject(t)
	clitest.WriteFile(t, home+"/data/file", "")
	clitest.WriteFile(t, policy.ProjectFile, `{"sandbox": {"userPolicy": {"filesystem": {"readonlyPaths": ["~/data"]}}}}`)
	expectOutput(t, "why read ../data/file", exitDenied, "denied: read", "fix")
	expectOutput(t, "trust", 0, "Trusted", "~/data")
	expectOutput(t, "why read ../data/file", 0, "allowed: read")
	expectOutput(t, "config --project get readonlyPaths", 0, "~/data")
	expectOutput(t, "trust --revoke", 0)
	expectOutput(t, "why read ../data/file", exitDenied)
	expectOutput(t, "trust --remote absent", report.ExitNotStarted)
}

func TestAllowSavesRuleOnce(t *testing.T) {
	clitest.CreateProject(t)
	expectOutput(t, "why connect 127.0.0.1:5432", exitDenied, "denied: connect")
	expectOutput(t, "allow 127.0.0.1:5432", 0, "add allowedLocalHosts")
	expectOutput(t, "why connect 127.0.0.1:5432", 0, "allowed: connect", "direct")
	expectOutput(t, "allow 127.0.0.1:5432", 0, "allowed already")
	expectOutput(t, "why connect 127.0.0.1:5433", exitDenied)
}

func TestWhyProbeConnects(t *testing.T) {
	clitest.CreateProject(t)
	origin := httptest.NewServer(http.NotFoundHandler())
	defer origin.Close()
	address := origin.Listener.Addr().String()
	probe := "why --probe --allow-local " + address + " connect "
	expectOutput(t, probe+address, 0, "TCP succeeded")
	expectOutput(t, probe+"https://"+address, exitProbeFailed, "TLS: ")
}

func TestPolicyAppliesFlags(t *testing.T) {
	_, project := clitest.CreateProject(t)
	expectOutput(t, "policy --block-host a.test", 0, "Policy in "+project, "a.test")
	expectOutput(t, "run --no-sandbox=maybe true", report.ExitNotStarted, "maybe")
}

func TestCacheListsAndCleans(t *testing.T) {
	_, project := clitest.CreateProject(t)
	runSluice(t, 0, "run", "-c", "echo cached >/tmp/file")
	expectOutput(t, "cache", 0, "Kept for "+project, " MB")
	expectOutput(t, "run cat /tmp/file", 0, "cached")
	expectOutput(t, "cache clean --all", 0)
	expectOutput(t, "run cat /tmp/file", 1)
}

func TestFetchSettings(t *testing.T) {
	clitest.CreateProject(t)
	mux := http.NewServeMux()
	mux.HandleFunc("/settings", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	origin := httptest.NewTLSServer(mux)
	defer origin.Close()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})
	if data, err := fetchSettings(origin.URL+"/settings", certificate); err != nil || string(data) != "{}" {
		t.Errorf("fetchSettings = %q, %v; expected {}", data, err)
	}
	for path, expected := range map[string]string{"/missing": "404", "/loop": "redirects"} {
		_, err := fetchSettings(origin.URL+path, certificate)
		clitest.ExpectContains(t, fmt.Sprint(err), expected)
	}
}

func TestProxyDeniesUnlistedDestination(t *testing.T) {
	clitest.CreateProject(t)
	allowedOrigin := httptest.NewServer(http.NotFoundHandler())
	defer allowedOrigin.Close()
	deniedOrigin := httptest.NewServer(http.NotFoundHandler())
	defer deniedOrigin.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	originalStdout := os.Stdout
	os.Stdout = writer
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	exitStatus := make(chan int, 1)
	go func() {
		defer writer.Close()
		exitStatus <- executeCommand(ctx, []string{"proxy", "--allow-local", allowedOrigin.Listener.Addr().String()})
	}()
	line, _ := bufio.NewReader(reader).ReadString('\n')
	os.Stdout = originalStdout
	proxyURL, err := url.Parse(strings.TrimSpace(line))
	if err != nil || proxyURL.Host == "" {
		t.Fatalf("proxy printed %q, expected its URL", line)
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxyURL), DisableKeepAlives: true}}
	for target, expected := range map[string]int{allowedOrigin.URL: 404, deniedOrigin.URL: 403} {
		response, err := client.Get(target)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != expected {
			t.Errorf("GET %s: status %d, expected %d", target, response.StatusCode, expected)
		}
	}
	cancel()
	if status := <-exitStatus; status != 0 {
		t.Errorf("exit status %d, expected 0", status)
	}
}
