package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (b *bench) measureStartUp() {
	bwrap := newPrefixWrapper("bubblewrap, no network",
		strings.Fields("bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc")...)
	wrappers := slices.Concat([]wrapper{allowlist, byDefault, bwrap}, b.peers)
	printTable("a single run of `true`, 100 files (ms)", 21, b.buildSubjects(measureWallTime, noOpCommand, wrappers...)...)

	leave := b.enterProject(b.createRepository("start5000", 5_000))
	printTable("a single run of `true`, 5,000 files (ms)", 11,
		b.buildSubjects(measureWallTime, noOpCommand, append([]wrapper{allowlist}, b.peers...)...)...)
	leave()

	defer b.enterProject(b.createRepository("start30000", 30_000))()
	b.runShell("sluice config add allowedHosts " + host)
	defer b.runShell("sluice config remove allowedHosts")
	printTable("a shell that runs `true`, 30,000 files (ms)", 15, slices.Concat(
		b.buildSubjects(measureWallTime, []string{"-c", "true"}, newPrefixWrapper("sluice-sh", "sluice-sh")),
		b.buildSubjects(measureWallTime, []string{"bash", "-c", "true"}, append([]wrapper{unsandboxed}, b.peers...)...),
	)...)
}

// nodeClient uses the proxy variable itself, because not every release of Node does.
const nodeClient = `const page = new URL(process.argv[2]), proxy = process.env.http_proxy || process.env.HTTP_PROXY
const server = proxy ? new URL(proxy) : page, headers = {host: page.host}
if (server.username) headers["proxy-authorization"] = "Basic " + btoa(unescape(server.username + ":" + server.password))
require("http").get({host: server.hostname, port: server.port, path: proxy ? page.href : page.pathname, headers, agent: false},
  reply => { process.exitCode = reply.resume().statusCode == 200 ? 0 : 1 })`

// measureFirstRequest includes the part of the network's set-up that an idle launch defers.
func (b *bench) measureFirstRequest() {
	b.writeFile("project/client.js", "%s", nodeClient)
	for _, client := range [][]string{
		{"curl", "-fsSo", "/dev/null"},
		{"wget", "-qO", "/dev/null"},
		{"node", "client.js"},
	} {
		// With env, each wrapper searches PATH in the same way.
		buildSubject := func(w wrapper, variables ...string) subject {
			args := slices.Concat([]string{"env"}, variables, client, []string{formatPageURL(w)})
			return b.buildSubjects(measureWallTime, args, w)[0]
		}
		captured := wrapper{name: "sluice, captured", wrap: allowlist.wrap}
		subjects := []subject{
			buildSubject(allowlist),
			buildSubject(captured, "http_proxy=", "HTTP_PROXY=", "ALL_PROXY=", "all_proxy="),
		}
		for _, peer := range b.peers {
			subjects = append(subjects, buildSubject(peer))
		}
		printOverheadTable("one request with "+client[0]+" (ms)", 9, buildSubject(unsandboxed), subjects...)
	}
}

var withSecret = newSluiceWrapper("with --secret", "--secret", fmt.Sprint("USER=", host, ":", securePort))

// newRulesWrapper fills the list group.key with ruleCount entries. format has a verb for the index.
func (b *bench) newRulesWrapper(name, group, key string, ruleCount int, format string) wrapper {
	entries := make([]string, ruleCount)
	for index := range entries {
		entries[index] = strconv.Quote(fmt.Sprintf(format, index))
	}
	path := b.writeFile(fmt.Sprint(key, ruleCount),
		`{"sandbox": {"userPolicy": {%q: {%q: [%s]}}}}`, group, key, strings.Join(entries, ","))
	return newSluiceWrapper(name, "--settings", path)
}

func (b *bench) newPathRulesWrapper(ruleCount int) wrapper {
	b.runShell(fmt.Sprintf("mkdir -p ~/many; cd ~/many; seq 0 %d | xargs mkdir -p", ruleCount))
	name := fmt.Sprint("with ", ruleCount, " path rules")
	return b.newRulesWrapper(name, "filesystem", "readonlyPaths", ruleCount, "~/many/%d")
}

func (b *bench) measureOptions() {
	printTable("a single run of `true` (ms)", 60, b.buildSubjects(measureWallTime, noOpCommand, byDefault, withSecret)...)
	printTable(
		"the same (ms)",
		15,
		b.buildSubjects(measureWallTime, noOpCommand, byDefault, b.newPathRulesWrapper(1000))...)
}
