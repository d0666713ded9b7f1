package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/policy"
)

const (
	reconnectTimeout = 10 * time.Minute
	reconnectDelay   = time.Second
)

var errDetached = errors.New("detached")

func newAttachCommand(options *policy.Options) *cobra.Command {
	var selectsShell bool
	c := &cobra.Command{
		Use:   "attach [NAME]",
		Short: "Connect the terminal to a session's command or shell; Ctrl-] detaches",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, names []string) error {
			t, err := openSession(c.Context(), options, names)
			if err != nil {
				return err
			}
			conn, err := t.connectWithCredentials(c.Context(), nil)
			if err != nil {
				return err
			}
			return t.attach(c.Context(), conn, selectsShell)
		},
	}
	c.Flags().BoolVar(&selectsShell, "shell", false, "attach to the shell, even if the session has a command")
	addVariableFlag(c, options)
	return c
}

// attach closes conn. It connects again after a dropped connection.
func (t *target) attach(ctx context.Context, conn *client.Client, selectsShell bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	leaveRawMode := func() {}
	defer func() { leaveRawMode() }()
	screen := &screenWriter{output: os.Stdout}
	enterOnce := sync.OnceFunc(func() {
		restore := enterRawMode()
		leaveRawMode = sync.OnceFunc(func() {
			if report.IsTerminal(os.Stdout) {
				screen.resetModes()
			}
			restore()
		})
	})
	attachment := client.Attachment{OnAttached: func(hasTerminal bool) {
		if hasTerminal { // otherwise Ctrl-C detaches, and leaves the command running
			enterOnce()
		}
	}}
	if selectsShell {
		attachment.SelectShell()
	}
	console := openConsole(func() { cancel(errDetached) })
	console.Stdout = screen
	for {
		attachment.Terminal = describeTerminal(nil)
		status, err := conn.Attach(ctx, &attachment, console)
		conn.Close()
		if errors.Is(err, client.ErrDisconnected) {
			conn, err = t.reconnect(ctx)
			if err == nil {
				continue
			}
		}
		if errors.Is(context.Cause(ctx), errDetached) {
			leaveRawMode()
			fmt.Fprintln(os.Stderr)
			report.PrintNotice("detached; to return: sluice cloud attach " + t.name)
			return nil
		}
		return newExitError(status, err)
	}
}

// reconnect does not resume a session that has been stopped meanwhile.
func (t *target) reconnect(ctx context.Context) (*client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, reconnectTimeout)
	defer cancel()
	fmt.Fprint(os.Stderr, "\r\nsluice: the connection was lost; reconnecting\r\n")
	for {
		select {
		case <-ctx.Done():
			return nil, client.ErrDisconnected
		case <-time.After(reconnectDelay):
		}
		session, err := t.backend.Get(ctx, t.name)
		if errors.Is(err, cloud.ErrNotFound) {
			return nil, err
		}
		if err == nil && session.State != cloud.Active {
			return nil, fmt.Errorf("the session %s has stopped", t.name)
		}
		if err != nil {
			continue
		}
		if conn, err := t.connect(ctx); err == nil {
			return conn, nil
		}
	}
}
