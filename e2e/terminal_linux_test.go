package e2e

import (
	"io"
	"os"
	"regexp"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/sluice/sluice/e2e/lab"
)

// terminal is a user at an interactive bash.
type terminal struct {
	t   *testing.T
	tty *os.File

	mu     sync.Mutex
	unread []byte
}

func newTerminal(t *testing.T, u lab.User) *terminal {
	cmd := u.Command("bash", "--norc", "--noediting")
	cmd.Env = append(cmd.Env, "PS1=outside$ ", "SHELL=/bin/bash", "NO_COLOR=1")
	cmd.SysProcAttr.Setsid = true
	cmd.SysProcAttr.Setctty = true
	tty, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 40, Cols: 200}, cmd.SysProcAttr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tty.Close(); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	term := &terminal{t: t, tty: tty}
	go func() { _, _ = io.Copy(term, tty) }()
	return term.expectOutput(prompt)
}

const prompt = `outside\$ `

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.unread = append(term.unread, p...)
	return len(p), nil
}

func (term *terminal) pressKeys(keys string) *terminal {
	_, _ = term.tty.WriteString(keys)
	return term
}

func (term *terminal) enterLine(line string) *terminal { return term.pressKeys(line + "\r") }

// expectOutput waits for output that matches, and passes over it.
func (term *terminal) expectOutput(pattern string) *terminal {
	term.t.Helper()
	re := regexp.MustCompile(pattern)
	seen := ""
	if !waitUntil(func() bool {
		term.mu.Lock()
		defer term.mu.Unlock()
		match := re.FindIndex(term.unread)
		seen = string(term.unread)
		if match != nil {
			term.unread = term.unread[match[1]:]
		}
		return match != nil
	}) {
		term.t.Fatalf("no %q in %q", pattern, seen)
	}
	return term
}

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
)

func TestTerminal(t *testing.T) {
	// Alone the command gets the terminal; in a pipeline it shares sluice's process group.
	for name, tail := range map[string]string{"alone": "", "piped": " | cat"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			term := newTerminal(t, newUser(t))
			term.enterLine(`sluice run -c 'echo up$?; exec sleep 60'` + tail).
				expectOutput("up0").
				pressKeys(ctrlC).
				expectOutput(prompt)
			term.enterLine(`echo status ${PIPESTATUS[0]}`).expectOutput("status 130")

			term.enterLine(
				`sluice run -c 'trap "" INT; perl -e "\$|=1; \$SIG{INT}=sub{\$n++}; print qq(up), 0; sleep 9; select(undef,undef,undef,0.3); print qq(count \$n)" >&2'` + tail,
			)
			term.expectOutput("up0").pressKeys(ctrlC).expectOutput("count 1").expectOutput(prompt)

			term.enterLine(`sluice run -c 'echo up$?; read x </dev/tty; echo got-$x'` + tail).
				expectOutput("up0").
				pressKeys(ctrlZ).
				expectOutput("Stopped").
				expectOutput(prompt)
			term.enterLine("fg").expectOutput("sluice run").enterLine("word").expectOutput("got-word").expectOutput(prompt)

			term.enterLine(`sluice run -c 'trap "stty size; exit" WINCH; echo up$?; while :; do sleep 0.02; done'` + tail).
				expectOutput("up0")
			if err := pty.Setsize(term.tty, &pty.Winsize{Rows: 33, Cols: 177}); err != nil {
				t.Fatal(err)
			}
			term.expectOutput("33 177").expectOutput(prompt)

			// kill 0 reaches the command's own processes, and not the pipeline's.
			term.enterLine(`sluice run -c 'sleep 60 & kill 0; wait'` + tail + `; echo last ${PIPESTATUS[@]}`).
				expectOutput(`last 143( 0)?\r`)
		})
	}
	t.Run("shell", func(t *testing.T) {
		t.Parallel()
		term := newTerminal(t, newUser(t))
		term.enterLine("sluice shell").
			enterLine(`PS1='in''side> '; tty`).
			expectOutput("/dev/console").
			expectOutput("inside> ")
		term.enterLine("sh -c 'echo up$?; exec sleep 60'").
			expectOutput("up0").
			pressKeys(ctrlZ).
			expectOutput("Stopped").
			expectOutput("inside> ")
		term.enterLine("bg; jobs; kill %1").expectOutput("Running").expectOutput("inside> ")
		term.enterLine("vi -u NONE note").
			expectOutput(`"note"`).
			pressKeys("ityped\x1b").
			pressKeys(ctrlZ).
			expectOutput("Stopped").
			enterLine("fg").
			expectOutput("typed").
			enterLine(":wq").
			expectOutput("inside> ")
		term.enterLine("exit 3").expectOutput(prompt).enterLine("echo status $? $(cat note)").expectOutput("status 3 typed")
	})
	t.Run("pipelines and loops", func(t *testing.T) {
		t.Parallel()
		term := newTerminal(t, newUser(t))
		term.enterLine(`echo piped | sluice run -c 'cat; echo up$?; read x </dev/tty; echo got-$x'`).
			expectOutput("up0").
			enterLine("in").
			expectOutput("got-in").
			expectOutput(prompt)
		term.enterLine(
			`sluice run -c 'echo up$?; until test -e done; do sleep 0.02; done' | { head -1; read x </dev/tty; echo got-$x; touch done; }`,
		)
		term.expectOutput("up0").enterLine("out").expectOutput("got-out").expectOutput(prompt)
		term.enterLine(`for i in 1 2; do sluice run -c 'echo up$?; exec sleep 60'; done`).
			expectOutput("up0").
			pressKeys(ctrlC).
			expectOutput(prompt)
		term.enterLine(`sluice run -c 'read x; echo got-$x' & wait`).
			expectOutput("Stopped").
			enterLine("fg").
			expectOutput("sluice run").
			enterLine("late").
			expectOutput("got-late")
	})
}
