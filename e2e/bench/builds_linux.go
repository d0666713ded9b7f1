package main

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/sluice/sluice/e2e/lab"
)

const buildFixtureScript = `
printf 'package main\nimport _ "net/http"\nfunc main() {}\n' >main.go; go build -o /dev/null .
mkdir ../package; cp -r p0 ../package; echo '{"name": "big", "version": "1.0.0"}' >../package/package.json
tar -C .. -czf ` + lab.WWW + `/big.tgz package
npm install --silent --no-audit http://` + host + `/files/big.tgz; pnpm install --silent
cargo init -q --name app --bin .; cargo build -q --offline
printf '%s\n' node_modules target app .cache >.gitignore
# Go updates the time of each cache entry that it uses and that is older than an hour.
find ~/.cache/go-build -type f -exec touch -d '2 hours ago' {} +`

// measureBuilds times the work from inside, which leaves start-up aside.
func (b *bench) measureBuilds() {
	defer b.enterProject(b.createRepository("builds", 30_000))()
	b.runShell(buildFixtureScript)
	session := newSluiceWrapper("sluice, in a session", "--session", "builds")
	b.runShell("sluice run --session builds -- go build -o /dev/null .")
	sizeScript := "find ~/.local/state/sluice/projects/*/caches/*go-build/*/upper -type f -exec cat {} + | wc -c"
	fmt.Printf(
		"\nthe cache layer after a warm go build: %.0f bytes\n",
		readPrintedValue(b.user.Command("bash", "-o", "pipefail", "-c", sizeScript)),
	)
	for _, w := range []struct {
		title, script string
		rounds        int
	}{
		{"go build of a net/http program, warm", "rm -f app; time go build -o app .", 11},
		{"npm ci of 2,000 files", "rm -rf node_modules; time npm ci --silent --no-audit", 7},
		{"pnpm install of the same", "rm -rf node_modules; time pnpm install --silent --frozen-lockfile", 15},
		{"cargo build after an edit", "touch src/main.rs; time cargo build -q --offline", 15},
		{"git status, 30,000 files", "time git status >/dev/null", 31},
		{"rg, 30,000 files", "time rg -c d99/f19 >/dev/null", 21},
	} {
		readMilliseconds := func(cmd *exec.Cmd) float64 { return 1000 * readPrintedValue(cmd) }
		wrappers := []wrapper{unsandboxed, session}
		if strings.HasPrefix(w.title, "go build") {
			wrappers = append(wrappers, newSluiceWrapper("sluice --trace", "--trace", "--quiet"))
		}
		args := []string{"bash", "-ec", "TIMEFORMAT=%R; exec 2>&1; " + w.script}
		printTable(w.title+" (ms)", w.rounds, b.buildSubjects(readMilliseconds, args, wrappers...)...)
	}
}
