package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/agentinstall"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/shellclient"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	exitCheckFailed = 1
	// exitRefuseCommand makes each agent refuse the command that its hook was called for.
	exitRefuseCommand = 2
)

// newInstallerCommand returns a subcommand that takes the name of an agent.
func newInstallerCommand(verb, short string, run func(*cobra.Command, *agentinstall.Installer) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: completeAgentName,
		RunE: func(c *cobra.Command, args []string) error {
			if err := launcher.Supported(); err != nil {
				return err
			}
			installer, err := agentinstall.New(args[0])
			if err != nil {
				return err
			}
			return run(c, installer)
		},
	}
}

func newAgentInstallCommand() *cobra.Command {
	var isDryRun bool
	const short = "Wrap only the shell tool, for an agent that an editor starts"
	c := newInstallerCommand("install", short, func(_ *cobra.Command, installer *agentinstall.Installer) error {
		changes, err := installer.PlanInstall()
		if err != nil {
			return err
		}
		printFileChanges(changes)
		if isDryRun {
			return nil
		}
		if err := installer.Install(changes); err != nil {
			return err
		}
		profile := installer.Profile
		fmt.Printf("The shell commands of %s now run in the sandbox, from its next start.\n", profile.Title)
		fmt.Printf(
			"The agent itself stays outside, with its read, edit and fetch tools; sluice agent %s confines those too.\n",
			profile.Name,
		)
		for _, note := range profile.Install.Notes {
			fmt.Println(textutil.Printable(note))
		}
		fmt.Printf("To test it in a project: sluice agent check %s\n", profile.Name)
		return nil
	})
	c.Flags().BoolVar(&isDryRun, "dry-run", false, "only show the change")
	return c
}

func newAgentUninstallCommand() *cobra.Command {
	const short = "Restore the settings that install has changed"
	return newInstallerCommand("uninstall", short, func(_ *cobra.Command, installer *agentinstall.Installer) error {
		changes, err := installer.PlanUninstall()
		if err != nil {
			return err
		}
		printFileChanges(changes)
		if err := installer.Uninstall(changes); err != nil {
			return err
		}
		fmt.Printf("The shell commands of %s are not wrapped.\n", installer.Profile.Title)
		return nil
	})
}

func printFileChanges(changes []agentinstall.FileChange) {
	for _, change := range changes {
		diff := udiff.Unified(change.Path, change.Path, string(change.Before), string(change.After))
		for line := range strings.Lines(diff) {
			fmt.Println(textutil.Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "  ")))
		}
	}
}

func newAgentCheckCommand() *cobra.Command {
	var isIsolated bool
	const short = "Run the installed agent against a mock model, and test that its command is confined"
	c := newInstallerCommand("check", short, func(c *cobra.Command, installer *agentinstall.Installer) error {
		if isIsolated {
			return checkAgent(c, installer)
		}
		if report.IsTerminal(os.Stderr) {
			report.PrintNotice("running " + installer.Profile.Title + " against a mock model")
		}
		err := agentinstall.RunIsolated(c.Context(), "agent", "check", "--isolated", installer.Profile.Name)
		if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
			return newExitError(exitErr.ExitCode())
		}
		return err
	})
	c.Flags().BoolVar(&isIsolated, "isolated", false, "")
	c.Flags().Lookup("isolated").Hidden = true
	return c
}

func checkAgent(c *cobra.Command, installer *agentinstall.Installer) error {
	if err := agentinstall.CompleteIsolation(); err != nil {
		return err
	}
	switches := installer.FindSwitches()
	for _, message := range switches {
		report.PrintNotice(message)
	}
	if err := installer.RunProbe(c.Context()); err != nil {
		report.PrintError(err)
		return newExitError(exitCheckFailed)
	}
	fmt.Printf("%s ran a command in the sandbox, which kept it from a file outside.\n", installer.Profile.Title)
	if len(switches) > 0 {
		return newExitError(exitCheckFailed)
	}
	return nil
}

func newAgentHookCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hook NAME", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if shellclient.IsInsideSandbox() {
				return nil
			}
			installer, err := agentinstall.New(args[0])
			if err == nil {
				err = installer.AnswerHook(os.Stdin, os.Stdout)
			}
			if err != nil {
				report.PrintError(err)
				return newExitError(exitRefuseCommand)
			}
			return nil
		},
	}
}
