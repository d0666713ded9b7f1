package main

import (
	"cmp"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/policy/textutil"
)

const inputChunkBytes = 32 << 10

// detachKeyPattern matches Ctrl-] as a control character, in the kitty keyboard protocol, and with modifyOtherKeys.
// In the kitty protocol, Caps Lock adds 64 to the modifiers and Num Lock adds 128.
var detachKeyPattern = textutil.LazyRegexp(`\x1d|\x1b\[(93(:\d*)*;(5|69|133|197)(:1)?u|27;5;93~)`)

var defaultSize = cloud.WindowSize{Rows: 24, Columns: 80}

func isInteractive() bool {
	return report.IsTerminal(os.Stdin) && report.IsTerminal(os.Stdout) && report.IsTerminal(os.Stderr)
}

func readWindowSize() cloud.WindowSize {
	columns, rows, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || rows == 0 {
		return defaultSize
	}
	return cloud.WindowSize{Rows: uint16(rows), Columns: uint16(columns)}
}

// describeTerminal returns the command that runs args on a terminal like this process's.
func describeTerminal(args []string) cloud.Command {
	return cloud.Command{Args: args, Terminal: cmp.Or(os.Getenv("TERM"), "xterm"), Size: readWindowSize()}
}

// enterRawMode does nothing unless standard input is a terminal. restore may be called more than once.
func enterRawMode() (restore func()) {
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	return sync.OnceFunc(func() {
		if err == nil {
			_ = term.Restore(int(os.Stdin.Fd()), state) // the terminal may be gone
		}
	})
}

// openConsole starts to read standard input. onDetach, unless it is nil, is called for Ctrl-] on a terminal.
func openConsole(onDetach func()) client.Console {
	input := make(chan []byte)
	canDetach := onDetach != nil && report.IsTerminal(os.Stdin)
	go func() {
		for {
			chunk := make([]byte, inputChunkBytes)
			size, err := os.Stdin.Read(chunk)
			if canDetach && detachKeyPattern().Match(chunk[:size]) {
				onDetach()
				return
			}
			if err != nil {
				close(input)
				return
			}
			input <- chunk[:size]
		}
	}()
	return client.Console{Input: input, Sizes: subscribeToSizes(), Stdout: os.Stdout, Stderr: os.Stderr}
}

// subscribeToSignals catches the signals whose numbers are the same on every system.
func subscribeToSignals() <-chan syscall.Signal {
	caught := make(chan os.Signal, 1)
	for _, number := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if !signal.Ignored(number) {
			signal.Notify(caught, number)
		}
	}
	signals := make(chan syscall.Signal)
	go func() {
		for number := range caught {
			signals <- number.(syscall.Signal)
		}
	}()
	return signals
}
