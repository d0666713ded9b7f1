// Command sluice runs a command with only the files and hosts that its policy grants.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	_ "github.com/sluice/sluice/cmd/sluice/internal/early"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/hostenv"
)

// exitStatusError is a nonzero exit status whose cause has been reported already.
type exitStatusError struct{ status int }

func (e *exitStatusError) Error() string { return fmt.Sprint("exit status ", e.status) }

// newExitError returns the error that makes the program exit with status, which is nil for 0.
func newExitError(status int) error {
	if status == 0 {
		return nil
	}
	return &exitStatusError{status: status}
}

func main() {
	os.Exit(executeCommand(context.Background(), os.Args[1:]))
}

// executeCommand runs the subcommand in args and returns the exit status.
func executeCommand(ctx context.Context, args []string) int {
	err := newRootCommand(args).ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if exitErr, ok := errors.AsType[*exitStatusError](err); ok {
		return exitErr.status
	}
	report.PrintError(err)
	return report.ExitNotStarted
}

func newRootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Run commands with only the files and hosts that a policy grants",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(args)
	root.SetFlagErrorFunc(cliflags.NewUsageError)
	root.AddCommand(newRunCommand())
	// Building the other subcommands' flag sets would add to the start-up time of every run.
	if len(args) > 0 && args[0] == "run" {
		return root
	}
	root.AddCommand(
		newAgentCommand(),
		newAllowCommand(),
		newCacheCommand(),
		newCheckpointCommand(),
		newCloudCommand(),
		newConfigCommand(),
		newDiffCommand(),
		newDisableCommand(),
		newDoctorCommand(),
		newEnableCommand(),
		newHistoryCommand(),
		newLearnCommand(),
		newLogCommand(),
		newManagedCommand(),
		newMCPCommand(),
		newPolicyCommand(),
		newProxyCommand(),
		newPSCommand(),
		newPublishCommand(),
		newReviewCommand(),
		newSessionCommand(),
		newShellCommand(),
		newStatusCommand(),
		newTrustCommand(),
		newUndoCommand(),
		newVersionCommand(),
		newWhyCommand(),
	)
	return root
}

// isInsideSandbox reports whether this process was started by a sandboxed command.
func isInsideSandbox(host *hostenv.Host) bool { return host.Getenv("SLUICE_SANDBOX") != "" }

// findSupervisor returns the supervisor of the sandbox that this process is in.
func findSupervisor(host *hostenv.Host) (launcher.Supervisor, error) {
	return launcher.FindSupervisor(host.Getenv("HTTP_PROXY"))
}
