package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/sluice/sluice/cmd/internal/agentrun"
	"github.com/sluice/sluice/cmd/internal/cliflags"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/sessiond"
	"github.com/sluice/sluice/policy/hostenv"
)

// serveArgs are the arguments that start this program as a session daemon.
var serveArgs = []string{"session", "serve"}

func newSessionCommand() *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use:   "session",
		Short: "Start, list and stop the sessions of run --session and sluice-sh",
		Args:  cobra.NoArgs,
	}
	list := &cobra.Command{
		Use: "list", Short: "List your sessions", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			host, err := hostenv.New("", nil)
			if err != nil {
				return err
			}
			sessions := sessiond.List(host)
			return out.Print(sessions, func() { printSessions(&out, sessions) })
		},
	}
	cliflags.AddJSONFlag(list, &out)
	c.AddCommand(list, &cobra.Command{
		Use: "stop NAME...", Short: "End sessions, and every process in them", Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error { return sendToSessions(sessiond.OpStop, names) },
	}, &cobra.Command{
		Use: serveArgs[1], Hidden: true,
		RunE: func(*cobra.Command, []string) error {
			return sessiond.Serve(os.Stdin, os.Stdout, report.NewShellReporter)
		},
	}, newSessionStartCommand())
	return c
}

func newSessionStartCommand() *cobra.Command {
	var spec sessiond.Spec
	var agentName string
	c := &cobra.Command{
		Use: "start [flags] NAME", Short: "Start a session without a command", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			spec.Name = args[0]
			if agentName != "" {
				launch, err := agentrun.PrepareWrappedCommands(agentName)
				if err != nil {
					return err
				}
				spec.Options.Agent = launch
			}
			return sessiond.Start(spec, serveArgs)
		},
	}
	c.Flags().StringVar(&agentName, "agent", "", "add what the commands of the agent `NAME` need")
	c.Flags().
		Func("session-idle", "end it after `DURATION` without a command (default 30m)",
			cliflags.NewDurationSetter(&spec.Idle))
	cliflags.AddPolicyFlags(c.Flags(), &spec.Options)
	return c
}

func printSessions(out *report.Printer, sessions []sessiond.Status) {
	for _, session := range sessions {
		state := "sandboxed"
		if !session.Sandboxed {
			state = "NOT sandboxed; to undo: sluice enable --session " + session.Name
		}
		if firewall := session.Firewall; firewall != nil {
			const format = "; rejected UDP datagrams: %d, captured connections: %d"
			state += fmt.Sprintf(format, firewall.RejectedDatagrams, firewall.CapturedConnections)
		}
		out.PrintRow(session.Name, session.Root, strconv.Itoa(session.Running)+" running", state)
	}
}

// sendToSessions sends op to the sessions in names, or to all sessions if names is empty.
func sendToSessions(op sessiond.Op, names []string) error {
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		for _, session := range sessiond.List(host) {
			names = append(names, session.Name)
		}
	}
	for _, name := range names {
		conn, requestErr := sessiond.SendRequest(host, name, op, report.PrintNotice)
		err = errors.Join(err, requestErr)
		if requestErr == nil {
			conn.Close()
		}
	}
	return err
}
