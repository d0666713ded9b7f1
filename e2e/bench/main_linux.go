// Command bench measures sluice in the lab, beside its peers and the same work unsandboxed.
// An argument is a pattern for the groups to run.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"

	"github.com/sluice/sluice/e2e/lab"
)

type bench struct {
	lab   *lab.Lab
	user  lab.User
	peers []wrapper
	// projectDir is the working directory of the subjects that are built now, and of runShell.
	projectDir string
}

var groups = []struct {
	name string
	run  func(*bench)
}{
	{"start", (*bench).measureStartUp},
	{"request", (*bench).measureFirstRequest},
	{"options", (*bench).measureOptions},
	{"network", (*bench).measureNetwork},
	{"memory", (*bench).measureMemory},
	{"features", (*bench).measureFeatures},
	{"interfaces", (*bench).measureInterfaces},
	{"scale", (*bench).measureScale},
	{"checkpoints", (*bench).measureCheckpoints},
	{"commands", (*bench).measureCommands},
	{"builds", (*bench).measureBuilds},
}

func main() {
	b := &bench{lab: lab.Enter()}
	var err error
	b.user, err = b.lab.AddUser("/home/bench")
	exitOnError(err)
	b.projectDir = b.user.Home
	b.runShell(`git config --global user.name Dev; git config --global user.email dev@example.test
		mkdir -p .npm/_cacache go/pkg/mod .cache/go-build`)
	b.projectDir = b.createRepository("project", 100)
	b.startOrigin()
	b.findPeers()
	fmt.Printf("%d cores, %s/%s, medians of interleaved runs\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	for _, g := range groups {
		if len(os.Args) == 1 || regexp.MustCompile(os.Args[1]).MatchString(g.name) {
			g.run(b)
		}
	}
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) runShell(script string) {
	cmd := b.user.Command("bash", "-ec", script)
	cmd.Dir = b.projectDir
	if out, err := cmd.CombinedOutput(); err != nil {
		log.Fatalf("%s: %s", err, out)
	}
}

// enterProject makes dir the project until leave is called, which also stops its sessions.
func (b *bench) enterProject(dir string) (leave func()) {
	previous := b.projectDir
	b.projectDir = dir
	return func() {
		b.runShell("sluice session list --json | jq -r '.[].name' | xargs -r sluice session stop")
		b.projectDir = previous
	}
}

func (b *bench) writeFile(name, format string, args ...any) string {
	path := b.user.Home + "/" + name
	exitOnError(os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o644))
	return path
}
