package main

import (
	"encoding/base64"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/e2e/lab"

	"github.com/sluice/sluice/policy/textutil"
)

// A wrapper is a way to run a command line.
type wrapper struct {
	name string
	wrap func([]string) []string
	// inbound is the only way in which its clients can connect, as `probe load` names it, or "" if they have a choice.
	inbound string
}

// directInbound is the inbound of a wrapper without a proxy.
const directInbound = "direct"

func newPrefixWrapper(name string, prefix ...string) wrapper {
	return wrapper{name: name, wrap: func(args []string) []string { return slices.Concat(prefix, args) }}
}

func newSluiceWrapper(name string, flags ...string) wrapper {
	return newPrefixWrapper(name, slices.Concat([]string{"sluice", "run"}, flags, []string{"--"})...)
}

var (
	unsandboxed = newPrefixWrapper("unsandboxed")
	byDefault   = newSluiceWrapper("sluice")
	allowlist   = newSluiceWrapper("sluice, allowlist", "--allow-host", host, "--allow-host", lab.Internet.V4.String())
)

// The origin is nginx, which takes less of the machine than the lab's own servers.
const (
	host       = "web.example.test"
	originPort = 8000
	securePort = 8443
	proxyPort  = 8888
)

var origin = fmt.Sprint(host, ":", originPort)

func (b *bench) startOrigin() {
	b.runShell(
		`mkdir -p ../www/bytes; cd ../www/bytes; for size in 1 2 1024 400000000 1000000000; do truncate -s $size $size; done`,
	)
	config := b.writeFile(
		"nginx.conf",
		`pid /run/nginx.pid; error_log stderr; worker_rlimit_nofile 16000; events { worker_connections 12000; }
		http { access_log off; sendfile on; keepalive_requests 1000000; ssl_certificate /run/web.pem; ssl_certificate_key /run/web.key;
		server { listen %d backlog=4096; listen %d ssl http2; root %s/www; } }`,
		originPort,
		securePort,
		b.user.Home,
	)
	exitOnError(lab.RunInNamespace(b.lab.Outside, exec.Command("/usr/sbin/nginx", "-c", config).Run))
	exitOnError(
		exec.Command("tinyproxy", "-c", b.writeFile("tinyproxy.conf", "Port %d\nListen 127.0.0.1\nLogLevel Critical\nMaxClients 1000\n", proxyPort)).
			Run(),
	)
	time.Sleep(200 * time.Millisecond)
}

// findPeers takes each peer's native program where it has one, without its npm launcher.
func (b *bench) findPeers() {
	modules := lab.Peers + "/lib/node_modules/"
	codex, _ := filepath.Glob(modules + "@openai/codex/node_modules/@openai/*/vendor/*/bin/codex")
	if codex == nil {
		log.Fatal("the peers are not installed; use make bench")
	}
	b.runShell("mkdir ~/.codex")
	b.writeFile(".codex/config.toml", `default_permissions = "bench"
		[features]
		network_proxy = true
		[permissions.bench]
		extends = ":workspace"
		[permissions.bench.network]
		enabled = true
		allow_local_binding = true
		[permissions.bench.network.domains]
		%q = "allow"`, host)
	mxc := func(name, network, inbound string) wrapper {
		return wrapper{name, func(args []string) []string {
			config := fmt.Sprintf(
				`{"version": "1.0.0", "containment": "bubblewrap", "process": {"commandLine": %s, "cwd": %q, "env": ["PATH=%s"]},
				"filesystem": {"readwritePaths": [%[2]q], "readonlyPaths": ["/usr", "/etc"]}, %[4]s}`,
				strconv.Quote(textutil.QuoteWords(args...)),
				b.projectDir,
				lab.Path,
				network,
			)
			arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
			return []string{
				modules + "@microsoft/mxc-sdk/bin/" + arch + "/lxc-exec",
				"--config-base64",
				base64.StdEncoding.EncodeToString([]byte(config)),
			}
		}, inbound}
	}
	srt := b.writeFile(
		"srt.json",
		`{"network": {"allowedDomains": [%q], "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}}`,
		host,
	)
	boundary := newPrefixWrapper("boundary", lab.Peers+"/bin/boundary",
		"--jail-type", "landjail", "--disable-audit-logs", "--allow", "domain="+host, "--")
	boundary.inbound = "http" // it expects TLS in a tunnel
	for _, w := range []wrapper{
		boundary,
		newPrefixWrapper("Codex", codex[0], "sandbox", "--"),
		mxc("MXC with tinyproxy", fmt.Sprintf(`"network": {"egress": {"default": "deny"}}, "runtimeConfig": {"networkProxy": "http://127.0.0.1:%d"}`, proxyPort), ""),
		mxc("MXC, address rules", fmt.Sprintf(`"network": {"egress": {"default": "deny", "allow": [{"to": [{"cidr": "%s/32"}]}]}}`, lab.Internet.V4), directInbound),
		newPrefixWrapper("sandbox-runtime", lab.Peers+"/bin/srt", "--settings", srt, "--"),
	} {
		line := w.wrap(fetchPage(w))
		if out, err := b.user.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "%s is left out, because it did not fetch a page: %v: %.600s\n", w.name, err, out)
			continue
		}
		b.peers = append(b.peers, w)
	}
}

// formatTargetURL is the origin as a wrapper's clients name it.
func formatTargetURL(w wrapper, port int) string {
	if w.inbound == directInbound {
		return fmt.Sprint(lab.Internet.V4, ":", port) // a lookup for each connection would measure the resolver
	}
	return fmt.Sprint(host, ":", port)
}

func fetchPage(w wrapper) []string {
	return []string{"curl", "-fsSo", "/dev/null", formatPageURL(w)}
}

func formatPageURL(w wrapper) string {
	return "http://" + formatTargetURL(w, originPort) + "/bytes/1024"
}
