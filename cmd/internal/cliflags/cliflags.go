// Package cliflags has the flags and usage errors that sluice and sluice-cloud share.
package cliflags

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// AddPolicyFlags adds the flags that are common to all subcommands that load a policy.
func AddPolicyFlags(flags *pflag.FlagSet, options *policy.Options) {
	flags.SortFlags = false
	lists := options.Lists()
	booleans := options.Booleans()
	texts := options.Strings()
	for _, info := range settings.Keys {
		name := strings.TrimPrefix(info.Flag, "--")
		if list := lists[info.Key]; list != nil {
			flags.StringArrayVar(list, name, nil, info.FlagHelp)
		}
		if info.Syntax.IsLimit() {
			flags.Func(name, info.FlagHelp, newLimitSetter(info.Key, texts[info.Key]))
		}
		if target := booleans[info.Key]; target != nil {
			flags.BoolFunc(name, info.FlagHelp, newBoolSetter(target, true))
			flags.BoolFunc("no-"+name, "the opposite of "+info.Flag, newBoolSetter(target, false))
		}
	}
	flags.StringVar(&options.Upstream, "upstream", "", "connect through the upstream proxy at `URL`")
	flags.StringVar(&options.SettingsFile, "settings", "", "also read the settings in `FILE`")
}

// newBoolSetter returns the handler of a flag that sets target to valueIfTrue, or to its negation for --flag=false.
func newBoolSetter(target **bool, valueIfTrue bool) func(string) error {
	return func(text string) error {
		parsed, err := strconv.ParseBool(text)
		*target = new(parsed == valueIfTrue)
		return err
	}
}

// newLimitSetter returns the handler of the flag of a resource limit. Unlike policy.Options, it rejects "".
func newLimitSetter(key settings.Key, target *string) func(string) error {
	return func(text string) error {
		*target = text
		_, err := settings.Entry{Key: key, Text: text}.ParseLimit()
		return err
	}
}

func AddJSONFlag(c *cobra.Command, out *report.Printer) {
	c.Flags().BoolVar(&out.JSON, "json", false, "print JSON")
}

func AddScriptFlag(c *cobra.Command, script *string) {
	c.Flags().SetInterspersed(false) // flags after the program's name belong to the program
	c.Flags().StringVarP(script, "command", "c", "", "run `TEXT` in a shell")
}

// ResolveCommandLine returns the shell invocation for script if -c was given, and otherwise args.
func ResolveCommandLine(c *cobra.Command, script string, args []string) ([]string, error) {
	if !c.Flags().Changed("command") {
		return args, nil
	}
	if len(args) > 0 {
		return nil, NewUsageError(c, fmt.Errorf("-c takes one argument, but %q follows it; quote the whole text", args[0]))
	}
	return launcher.ShellArgs(script), nil
}

// RequireCommandLine is like ResolveCommandLine, but fails if there is no command.
func RequireCommandLine(c *cobra.Command, script string, args []string) ([]string, error) {
	args, err := ResolveCommandLine(c, script, args)
	if err == nil && len(args) == 0 {
		return nil, NewUsageError(c, errors.New("expected a command after --, or shell text after -c"))
	}
	return args, err
}

// NewDurationSetter returns the handler of a flag that takes a duration or, like timeout(1), a number of seconds.
func NewDurationSetter(target *time.Duration) func(string) error {
	return func(text string) error {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return errors.New("expected a duration such as 30, 90s or 10m")
		}
		*target = duration
		return nil
	}
}

// NewUsageError returns err with a pointer to the help of c.
func NewUsageError(c *cobra.Command, err error) error {
	return &textutil.HintError{Err: err, Hint: "see " + c.CommandPath() + " --help"}
}

// AddStringFlags adds the flags of keys, which are string settings.
func AddStringFlags(flags *pflag.FlagSet, options *policy.Options, keys ...settings.Key) {
	for _, key := range keys {
		info, _ := key.Info()
		flags.StringVar(options.Strings()[key], strings.TrimPrefix(info.Flag, "--"), "", info.FlagHelp)
	}
}
