package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// maxAllowSteps bounds the fixes that are saved for one target. A name may need two: one that allows the lookup, and
// one for the local address that it resolves to.
const maxAllowSteps = 4

// allowCommand holds the flags of `sluice allow`.
type allowCommand struct {
	scopeName, sandboxSelector    string
	readOnlyPaths, readWritePaths []string
	includesRegistries, isDryRun  bool
}

func newAllowCommand() *cobra.Command {
	var allow allowCommand
	c := &cobra.Command{
		Use:   "allow [flags] HOST[:PORT] | PATH ...",
		Short: "Let commands reach a host or a path: in one running sandbox, in this project or everywhere",
		Args:  allow.validateArgs,
		Example: "  sluice allow registry.example.com\n  sluice allow '*.example.com'\n" +
			"  sluice allow --scope session localhost:5432\n  sluice allow --scope project ../shared --rw ~/out",
		RunE: allow.run,
	}
	flags := c.Flags()
	flags.StringVar(&allow.scopeName, "scope", "",
		"apply the rule to `SCOPE`: session, project or user (default: the settings file that denies it, or else user)")
	addSandboxFlag(c, &allow.sandboxSelector)
	flags.StringArrayVar(&allow.readOnlyPaths, "ro", nil, "allow reading `PATH`")
	flags.StringArrayVar(&allow.readWritePaths, "rw", nil, "allow reading and writing `PATH`")
	flags.BoolVar(&allow.includesRegistries, "registries", false,
		"allow installs, but not publishing, from the package managers' registries")
	flags.BoolVar(&allow.isDryRun, "dry-run", false, "with --registries, print the rules and save nothing")
	return c
}

func (a *allowCommand) validateArgs(c *cobra.Command, args []string) error {
	targetCount := len(args) + len(a.readOnlyPaths) + len(a.readWritePaths)
	switch {
	case a.isDryRun && (!a.includesRegistries || targetCount > 0):
		return errors.New("--dry-run requires --registries and no HOST or PATH")
	case !a.includesRegistries && targetCount == 0:
		return cliflags.NewUsageError(c, errors.New("expected a host, a path or --registries"))
	case c.Flags().Changed("session") && a.scopeName != "" && a.scopeName != sessionScopeName:
		return cliflags.NewUsageError(c, fmt.Errorf("--session cannot be combined with --scope %s", a.scopeName))
	}
	return nil
}

func (a *allowCommand) selectScope(c *cobra.Command) (allowScope, error) {
	switch {
	case a.scopeName == sessionScopeName || c.Flags().Changed("session"):
		sandbox, err := selectSandbox(a.sandboxSelector)
		return sessionScope{sandbox}, err
	case a.scopeName == "project":
		return fileScope{scope: policy.ProjectScope, isExplicit: true}, nil
	case a.scopeName == "user" || !c.Flags().Changed("scope"):
		return fileScope{scope: policy.UserScope, isExplicit: a.scopeName != ""}, nil
	}
	return nil, cliflags.NewUsageError(c, fmt.Errorf("--scope: expected session, project or user, not %q", a.scopeName))
}

func (a *allowCommand) run(c *cobra.Command, args []string) error {
	scope, err := a.selectScope(c)
	if err != nil {
		return err
	}
	if a.includesRegistries {
		if err := allowRegistries(c.Context(), scope, a.isDryRun); err != nil {
			return err
		}
	}
	for _, text := range args {
		switch {
		case suggest.IsPath(text):
			err = allowPaths(scope, pathrule.AccessRead, text)
		case len(strings.Fields(text)) > 1:
			err = allowRequests(scope, buildAdditions(settings.AllowedRequests, text))
		default:
			err = allowHost(c.Context(), scope, text)
		}
		if err != nil {
			return err
		}
	}
	if err := allowPaths(scope, pathrule.AccessWrite, a.readWritePaths...); err != nil {
		return err
	}
	return allowPaths(scope, pathrule.AccessRead, a.readOnlyPaths...)
}

func printAlreadyAllowed(text string, verdict settings.Verdict) {
	fmt.Println(textutil.Printable(text + " is allowed already: " + verdict.Why() + ". Nothing was saved."))
}

// allowHost applies fixes until the target in text is allowed.
func allowHost(ctx context.Context, scope allowScope, text string) error {
	target, err := suggest.ParseTarget(text)
	if err != nil {
		return err
	}
	for step := range maxAllowSteps {
		verdict, err := scope.explainDestination(ctx, target.Destination)
		if err != nil {
			return err
		}
		if verdict.Allowed {
			if step == 0 {
				printAlreadyAllowed(text, verdict)
			}
			return nil
		}
		verdict.Fix, err = target.ComputeFix(verdict)
		if err != nil {
			return err
		}
		if err := scope.applyFix(target.Destination, verdict); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s is still denied; see sluice why connect %[1]s", text)
}

func allowPaths(scope allowScope, access pathrule.Access, texts ...string) error {
	for _, text := range texts {
		p, err := policy.Load(policy.Options{})
		if err != nil {
			return err
		}
		grant, err := p.NewPathGrant(text, access)
		if err != nil {
			return err
		}
		previous, err := scope.grantPath(p, grant, text)
		switch {
		case err != nil:
			return err
		case previous.Allowed:
			printAlreadyAllowed(text, previous)
		case policy.MayContainCredentials(p.Host, grant.Path):
			report.PrintNoticef("note: %s may contain credentials, which commands can now read", grant.Path)
		}
	}
	return nil
}
