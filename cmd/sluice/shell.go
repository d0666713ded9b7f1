package main

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/launcher"
)

func newShellCommand() *cobra.Command {
	r := runner{interactive: true}
	c := &cobra.Command{
		Use: "shell [flags]", Short: "Start your shell in the sandbox", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			shell := cmp.Or(os.Getenv("SHELL"), launcher.ShellArgs("")[0])
			executable, err := os.Executable()
			if err != nil {
				return err
			}
			args, variables := buildPromptHooks(shell, executable)
			r.environment = append(os.Environ(), variables...)
			return r.runWithRetries(append([]string{shell}, args...))
		},
	}
	cliflags.AddPolicyFlags(c.Flags(), &r.config.Options)
	return c
}

// buildPromptHooks returns the arguments and variables that make shell label each prompt, and mark a checkpoint there.
// Where the shell allows it, they also mark one before each command, so that edits made at the prompt form a run of
// their own.
func buildPromptHooks(shell, executable string) (args, variables []string) {
	const mark = `"$SLUICE_EXECUTABLE" checkpoint --quiet 2>/dev/null`
	const label = "(sluice) "
	variables = []string{"SLUICE_EXECUTABLE=" + executable}
	switch filepath.Base(shell) {
	case "bash":
		return nil, append(
			variables,
			"PROMPT_COMMAND="+os.Getenv("PROMPT_COMMAND")+"\n"+mark+"\n"+`[[ $PS1 == *"`+label+`"* ]] || PS1="`+label+`$PS1"`,
			"PS0=$("+mark+")"+os.Getenv("PS0"),
		)
	case "zsh":
		return []string{"-o", "promptsubst"}, append(variables, "RPROMPT=$("+mark+")"+label)
	case "fish":
		const header = "function sluice_checkpoint --on-event fish_prompt --on-event fish_preexec; "
		const addLabel = "functions --copy fish_prompt sluice_original_prompt; " +
			"function fish_prompt; set -l text (sluice_original_prompt | string collect); echo -n '" + label + "'$text; end"
		return []string{"--init-command", header + "command " + mark + "; end; " + addLabel}, variables
	}
	return nil, append(variables, "PS1=$("+mark+")"+label+cmp.Or(os.Getenv("PS1"), "$ "))
}
