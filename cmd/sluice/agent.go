package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"

	"github.com/sluice/sluice/cmd/internal/agentinstall"
	"github.com/sluice/sluice/cmd/internal/cliflags"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/agentrun"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/hostenv"
)

func newAgentCommand() *cobra.Command {
	var options policy.Options
	c := &cobra.Command{
		Use:     "agent NAME [flags] [-- ARG...]",
		Short:   "Run a coding agent in the sandbox, and its shell commands with less access",
		Example: "  sluice agent claude\n  sluice agent codex --no-internet -- exec 'fix the tests'",
		Args: func(c *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || c.ArgsLenAtDash() == 0:
				return cliflags.NewUsageError(c, errors.New("expected the name of an agent; sluice agent list shows them"))
			case len(args) > 1 && c.ArgsLenAtDash() != 1:
				return cliflags.NewUsageError(c, fmt.Errorf("expected -- before the agent's argument %q", args[1]))
			}
			return nil
		},
		ValidArgsFunction: completeAgentName,
		RunE: func(c *cobra.Command, args []string) error {
			return newExitError(report.Stderr().PrintExit(agentrun.Run(c.Context(), args[0], options, args[1:])))
		},
	}
	c.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if !c.HasSubCommands() {
			return cliflags.NewUsageError(c, err)
		}
		return cliflags.NewUsageError(c, fmt.Errorf("%w; the agent's own flags go after --", err))
	})
	cliflags.AddPolicyFlags(c.Flags(), &options)
	c.AddCommand(
		newAgentCheckCommand(),
		newAgentHookCommand(),
		newAgentInstallCommand(),
		newAgentListCommand(),
		newAgentUninstallCommand(),
	)
	return c
}

func completeAgentName(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	host, err := hostenv.New("", nil)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return agent.ListNames(host), cobra.ShellCompDirectiveNoFileComp
}

// agentStatus is a row of `sluice agent list`.
type agentStatus struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Path is that of the agent's program, or "" if it is not on PATH.
	Path      string `json:"path"`
	IsWrapped bool   `json:"wrapped"`
}

func newAgentListCommand() *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "list", Short: "List the agents that have a profile", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			host, err := hostenv.New("", nil)
			if err != nil {
				return err
			}
			var statuses []agentStatus
			for _, name := range agent.ListNames(host) {
				installer, err := agentinstall.New(name)
				if err != nil {
					return err
				}
				status := agentStatus{Name: name, Title: installer.Profile.Title, IsWrapped: installer.IsInstalled()}
				status.Path, _ = exec.LookPath(installer.Profile.Program) // a missing agent is listed too
				statuses = append(statuses, status)
			}
			return out.Print(statuses, func() { printAgents(&out, statuses) })
		},
	}
	cliflags.AddJSONFlag(c, &out)
	return c
}

func printAgents(out *report.Printer, statuses []agentStatus) {
	for _, status := range statuses {
		row := []string{status.Name, status.Title, cmp.Or(status.Path, "not on PATH")}
		if status.IsWrapped {
			row = append(row, "its shell tool is wrapped")
		}
		out.PrintRow(row...)
	}
}
