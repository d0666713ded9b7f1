package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/policy"
)

// parseCommandLine returns the session's name, if there is one, and the command after "--" or -c.
func parseCommandLine(c *cobra.Command, script string, args []string) (names, command []string, _ error) {
	names, command = splitAtDash(c, args)
	if len(names) > 1 {
		return nil, nil, cliflags.NewUsageError(c, fmt.Errorf("expected -- before the command %q", names[1]))
	}
	command, err := cliflags.ResolveCommandLine(c, script, command)
	if c.Flags().Changed("command") && err == nil {
		command[0] = "bash" // the session need not have this machine's path
	}
	return names, command, err
}

// addVariableFlag lets a device give a resumed session a variable that its policy names.
func addVariableFlag(c *cobra.Command, options *policy.Options) {
	c.Flags().StringArrayVar(&options.Env, "env", nil, "send the variable `NAME`, which the session's policy must name")
}

func newExecCommand(options *policy.Options) *cobra.Command {
	var script string
	c := &cobra.Command{
		Use: "exec [NAME] [flags] -- CMD [ARG...]", Short: "Run a command in a session, which is resumed if necessary",
		RunE: func(c *cobra.Command, args []string) error {
			names, args, err := parseCommandLine(c, script, args)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return cliflags.NewUsageError(c, errors.New("expected a command after --, or shell text after -c"))
			}
			t, err := openSession(c.Context(), options, names)
			if err != nil {
				return err
			}
			conn, err := t.connectWithCredentials(c.Context(), args)
			if err != nil {
				return err
			}
			defer conn.Close()
			if isInteractive() {
				return execCommand(c.Context(), conn, describeTerminal(args))
			}
			return execCommand(c.Context(), conn, cloud.Command{Args: args})
		},
	}
	c.Flags().StringVarP(&script, "command", "c", "", "run `TEXT` in a shell")
	addVariableFlag(c, options)
	return c
}

func execCommand(ctx context.Context, conn *client.Client, command cloud.Command) error {
	console := openConsole(nil)
	console.Signals = subscribeToSignals()
	if command.Terminal != "" {
		defer enterRawMode()()
	}
	return newExitError(conn.Exec(ctx, command, console))
}

func newLogsCommand(options *policy.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "logs [NAME]",
		Short: "Print the output of the command that new has started, and exit with its status",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, names []string) error {
			t, err := openSession(c.Context(), options, names)
			if err != nil {
				return err
			}
			conn, err := t.connect(c.Context())
			if err != nil {
				return err
			}
			defer conn.Close()
			status, err := conn.ReadOutput(c.Context(), os.Stdout)
			if errors.Is(err, client.ErrStillRunning) {
				report.PrintNotice("the command is still running; to wait for it: sluice cloud attach " + t.name)
				return newExitError(report.ExitTimeout, nil)
			}
			return newExitError(status, err)
		},
	}
}
