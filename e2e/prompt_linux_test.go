package e2e

import "testing"

func TestBypass(t *testing.T) {
	t.Parallel()
	term := newTerminal(t, newUser(t))
	term.enterLine("printf 'private-%s\\n' notes >~/notes").expectOutput(prompt)
	const question, secret = `\[r\] retry with --ro .*keep this result: `, "sluice run -- cat ~/notes"
	term.enterLine(secret + "; echo status $?").expectOutput(question).enterLine("").expectOutput("status 1")
	term.enterLine(secret).expectOutput(question).enterLine("r").expectOutput("private-notes").expectOutput(prompt)
	term.enterLine(secret).
		expectOutput(question).
		enterLine("o").
		expectOutput("running without a sandbox").
		expectOutput("private-notes").
		expectOutput(prompt)
	term.enterLine("sluice log").expectOutput("cat  outside  a bypass was approved").expectOutput(prompt)

	// What was typed during the run is not an answer, even if the command left the terminal raw.
	term.enterLine(`sluice run -c 'echo up$?; until read -t0; do sleep 0.01; done; stty raw; cat ~/notes'; echo status $?`)
	term.expectOutput("up0").enterLine("o").expectOutput(question).enterLine("").expectOutput(`\A\s*status 1`)

	// There is no question for a failure of the command's own, without a terminal, or with allowBypass off.
	term.enterLine("sluice run -- false; " + secret + " </dev/null; sluice config set allowBypass false; " + secret + "; echo done$?").
		expectOutput("done1")
}

func TestLearnSavesOnConfirmation(t *testing.T) {
	t.Parallel()
	term := newTerminal(t, newUser(t))
	const learn = "sluice learn -- cat ~/notes; sluice run -q -- cat ~/notes; echo status $?"
	term.enterLine("touch ~/notes; " + learn).expectOutput(`\[y/N\]`).enterLine("").expectOutput("status 1")
	term.enterLine(learn).expectOutput(`\[y/N\]`).enterLine("y").expectOutput("status 0")
}

func TestEditor(t *testing.T) {
	t.Parallel()
	const right, down = "\x1b[C", "\x1b[B"
	term := newTerminal(t, newUser(t))
	term.enterLine("mkdir -p ~/library/books; sluice config").expectOutput(`\[General\]`)
	term.pressKeys(right).
		expectOutput(`\[Filesystem\]`).
		pressKeys(down).
		expectOutput("> readonlyPaths").
		pressKeys("\r").
		expectOutput("readonlyPaths: ")
	term.pressKeys("~/lib\t\t\r").expectOutput("~/library/books").expectOutput("Saved")
	term.pressKeys("\t").expectOutput(`\[Network\]`).pressKeys(" ").expectOutput("allowOutbound +false")
	term.pressKeys("\t").
		expectOutput(`\[Credentials\]`).
		pressKeys("\rA\r").
		expectOutput("Saved").
		pressKeys("jd").
		expectOutput("Saved").
		pressKeys("q").
		expectOutput(prompt)
	term.enterLine("for k in readonlyPaths allowOutbound passEnv; do sluice config get $k; done; echo end$?").
		expectOutput(`~/library/books\s+false\s+end0`)
}

func TestBypassForSession(t *testing.T) {
	t.Parallel()
	term := newTerminal(t, newUser(t))
	term.enterLine("printf 'private-%s\\n' notes >~/notes").expectOutput(prompt)
	const question, secret = `\[s\] off for the rest of this session.*result: `, "sluice run --session s -- cat ~/notes"
	term.enterLine(secret).expectOutput(question).enterLine("s").expectOutput("private-notes").expectOutput(prompt)
	// The client prints the notice while the session's command writes to the terminal, so either can come first.
	term.enterLine(secret + "; sluice status").
		expectOutput(`(?s)without a sandbox.*private-notes|private-notes.*without a sandbox`).
		expectOutput("NOT sandboxed").
		expectOutput(prompt)
	term.enterLine("sluice enable --session; " + secret).
		expectOutput(question).
		enterLine("r").
		expectOutput("private-notes").
		expectOutput(prompt)
	term.enterLine("sluice session stop s; ls ~/.config/sluice").expectOutput("No such file")
}
