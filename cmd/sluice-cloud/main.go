// Command sluice-cloud implements `sluice cloud`. It is separate from sluice so that a launch does not load client-go.
// A session's pod runs it too.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// exitStatusError is a nonzero exit status whose cause has been reported already.
type exitStatusError struct{ status int }

func (e *exitStatusError) Error() string { return fmt.Sprint("exit status ", e.status) }

// newExitError returns err, or else the error that makes the program exit with status, which is nil for 0.
func newExitError(status int, err error) error {
	if err != nil || status == 0 {
		return err
	}
	return &exitStatusError{status: status}
}

func main() {
	err := newRootCommand().ExecuteContext(context.Background())
	if exitErr, ok := errors.AsType[*exitStatusError](err); ok {
		os.Exit(exitErr.status)
	}
	if err != nil {
		report.PrintError(err)
		os.Exit(report.ExitNotStarted)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "sluice-cloud",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "sluice cloud"},
		Short:             "Work in sessions that have their own copy of the project, on a cluster or on this machine",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(cliflags.NewUsageError)
	options := new(policy.Options)
	cliflags.AddStringFlags(root.PersistentFlags(), options, settings.CloudContext, settings.CloudNamespace)
	root.AddCommand(
		newAttachCommand(options),
		newClusterCheckCommand(options),
		newDeleteCommand(options),
		newExecCommand(options),
		newForwardCommand(options),
		newListCommand(options),
		newLogsCommand(options),
		newNewCommand(options),
		newPullCommand(options),
		newPushCommand(options),
		newSetupCommand(),
		newStopCommand(options),
		newUsageCommand(options),
	)
	root.AddCommand(newInternalCommands()...)
	return root
}
