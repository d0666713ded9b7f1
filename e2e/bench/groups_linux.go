package main

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/launcher"
)

var noOpCommand = []string{"true"}

type workload struct {
	title, kind, inbound string
	count                int
}

var (
	stream      = workload{"one stream (MB/s)", "stream", "connect", 400}
	connections = workload{"new connections, 16 at a time (per second)", "connections", "connect", 1600}
	requests    = workload{"keep-alive HTTP, 16 at a time (per second)", "requests", "http", 4800}
)

func withoutProxy(w wrapper, name string) wrapper { return wrapper{name, w.wrap, directInbound} }

func (b *bench) measureLoad(l workload, wrappers ...wrapper) {
	var subjects []subject
	for _, w := range wrappers {
		inbound := l.inbound
		if w.inbound != "" {
			inbound = w.inbound
		}
		subjects = append(
			subjects,
			b.buildSubjects(
				readPrintedValue,
				[]string{"probe", "load", l.kind, inbound, formatTargetURL(w, originPort), strconv.Itoa(l.count)},
				w,
			)...)
	}
	printTable(l.title, 3, subjects...)
}

func (b *bench) measureNetwork() {
	for _, l := range []workload{stream, connections, requests} {
		b.measureLoad(
			l,
			slices.Concat(
				[]wrapper{allowlist, withoutProxy(allowlist, "sluice, captured"), withoutProxy(unsandboxed, "unsandboxed")},
				b.peers,
			)...)
	}
}

func (b *bench) measureMemory() {
	var subjects []subject
	for _, w := range append([]wrapper{allowlist}, b.peers...) {
		subjects = append(
			subjects,
			b.buildSubjects(
				measureResidentMemory,
				[]string{"bash", "-c", strings.Join(fetchPage(w), " ") + "; echo; read"},
				w,
			)...)
	}
	printTable("idle memory after a request (MB, PSS)", 1, subjects...)
	printTable(
		"memory with 5,000 open tunnels (MB, PSS)",
		1,
		b.buildSubjects(measureResidentMemory, []string{"probe", "hold", "connect", origin, "5000"}, allowlist)...)
}

func (b *bench) measureFeatures() {
	for _, version := range []string{"--http1.1", "--http2"} {
		download := []string{
			"curl",
			"-fsSo",
			"/dev/null",
			version,
			fmt.Sprint("https://", host, ":", securePort, "/bytes/1000000000"),
		}
		printTable(
			"1 GB over HTTPS, "+version+" (ms)",
			3,
			b.buildSubjects(
				measureWallTime,
				download,
				newSluiceWrapper("tunnelled"),
				wrapper{name: "intercepted", wrap: withSecret.wrap},
			)...)
	}
	upstream := fmt.Sprint("http://127.0.0.1:", proxyPort)
	b.measureLoad(
		workload{"one stream through tinyproxy (MB/s)", "stream", "connect", 400},
		newPrefixWrapper("alone", "env", "HTTP_PROXY="+upstream),
		newSluiceWrapper("chained", "--upstream", upstream),
	)
}

func (b *bench) measureInterfaces() {
	server := b.user.Command("sluice", "mcp")
	in, _ := server.StdinPipe()
	out, _ := server.StdoutPipe()
	exitOnError(server.Start())
	replies := bufio.NewReaderSize(out, 1<<20)
	call := func(method, params string) func() float64 {
		return func() float64 {
			return timeCommand(func() error {
				fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
				line, err := replies.ReadString('\n')
				if strings.Contains(line, `"isError"`) || !strings.Contains(line, `"result"`) {
					return errors.New(line)
				}
				return err
			})
		}
	}
	call("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)()
	shell := launcher.ShellArgs(":")
	printTable(
		"a shell that does nothing (ms)",
		60,
		slices.Concat(
			b.buildSubjects(
				measureWallTime,
				shell,
				newSluiceWrapper("cold `sluice run`"),
				newSluiceWrapper("`run --session`", "--session", "bench"),
			),
			[]subject{
				{"MCP shell", call("tools/call", `{"name":"shell","arguments":{"command":":"}}`)},
				{"(MCP read_file)", call("tools/call", `{"name":"read_file","arguments":{"path":"go.mod"}}`)},
				{"(MCP grep)", call("tools/call", `{"name":"grep","arguments":{"pattern":"module"}}`)},
			},
		)...)
	in.Close()
	exitOnError(server.Wait())
	b.runShell("sluice session stop bench")
	printTable(
		"the library: `true` (ms)",
		1,
		b.buildSubjects(
			readPrintedValue,
			nil,
			newPrefixWrapper("cold", "embed", "cold"),
			newPrefixWrapper("in a warm session", "embed", "warm"),
		)...)
}

func (b *bench) measureScale() {
	b.measureLoad(
		connections,
		b.newRulesWrapper("1 host rule", "network", "blockedHosts", 1, "h%d.test"),
		b.newRulesWrapper("10,000 host rules", "network", "blockedHosts", 10_000, "h%d.test"),
	)
	// The kernel takes long to unmount these, which would count against any other subject.
	printTable(
		"a single run of `true` (ms)",
		3,
		b.buildSubjects(
			measureWallTime,
			noOpCommand,
			b.newPathRulesWrapper(20_000),
		)...)
	time.Sleep(idleTime)
	launches := func(width int) func() float64 {
		return func() float64 {
			return timeCommand(func() error {
				var workers sync.WaitGroup
				for range width {
					workers.Go(func() {
						for range 50 / width {
							exitOnError(b.user.Command("sluice", "run", "true").Run())
						}
					})
				}
				workers.Wait()
				return nil
			})
		}
	}
	printTable("50 launches (ms)", 3, subject{"one after another", launches(1)}, subject{"at once", launches(50)})
}
