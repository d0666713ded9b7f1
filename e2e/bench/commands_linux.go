package main

import (
	"fmt"
	"strings"
)

// commandFixtureScript makes the state that the commands report. In it, $n is the scale.
const commandFixtureScript = `
for index in $(seq $n); do
	sluice run --quiet --session s$index --allow-host none.test -c \
		'curl -s "http://denied[1-100].test" >/dev/null; sleep 1000 >/dev/null 2>&1 &'
done
sluice run --quiet -c "mkdir .husky; for index in \$(seq $((n * 10))); do echo \$index >.husky/hook\$index; done"
sluice review | grep -q hook1
for index in $(seq $((n * 10))); do sluice run --session s1 -c "echo $index >>p0/d0/f0"; done
sluice cloud new remote --detach >/dev/null`

// measureCommands times the commands that run nothing, on a usual input and on one of ten times that size.
func (b *bench) measureCommands() {
	for _, scale := range []int{1, 10} {
		leave := b.enterProject(b.createRepository(fmt.Sprint("commands", scale), 3_000*scale))
		b.runShell(fmt.Sprint("n=", scale, commandFixtureScript))
		edit := fmt.Sprintf(
			`sluice run --quiet --session s1 -c 'find p* -name "f1?" | sort | head -%d | xargs sed -i s/$/x/'`,
			100*scale,
		)
		var subjects []subject
		add := func(line, preparation string) {
			timed := b.buildSubjects(measureWallTime, strings.Fields(line), newPrefixWrapper(line, "sluice"))[0]
			subjects = append(subjects, subject{line, func() float64 {
				b.runShell(preparation)
				return timed.measure()
			}})
		}
		add("diff", edit)
		add("undo", "")
		for _, line := range []string{"history", "review", "ps", "log", "policy", "why read /etc", "cloud list", "cloud exec remote -- true"} {
			add(line, "")
		}
		add("cloud pull remote", "sluice cloud exec remote -- sh -c 'echo >>p0/d0/f0'")
		printTable(fmt.Sprintf("%d files, %d of them changed, %d runs and quarantined files, %d denials, %d sessions (ms)",
			3_000*scale, 100*scale, 10*scale, 100*scale, scale), 5, subjects...)
		b.runShell("sluice cloud delete remote --force")
		leave()
	}
}
