package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/proxy/egress"
)

// The exit statuses of `sluice why`.
const (
	exitDenied      = 1
	exitProbeFailed = 2
)

const diagnosticDialTimeout = 15 * time.Second

// whyCommand holds the flags of `sluice why`.
type whyCommand struct {
	options policy.Options
	out     report.Printer
	probe   bool
}

func newWhyCommand() *cobra.Command {
	var why whyCommand
	const short = "Show whether something is allowed, by which rule, and how to allow it"
	c := &cobra.Command{
		Use:       "why [flags] read PATH | write PATH | connect HOST[:PORT] | request METHOD URL [-- CMD...]",
		Short:     short,
		Long:      short + ".\n\nThe exit status is 0 for allowed, 1 for denied, and 2 if --probe could not connect.",
		Args:      cobra.MinimumNArgs(2),
		ValidArgs: []string{"read", "write", "connect", "request"},
		RunE:      why.run,
	}
	cliflags.AddJSONFlag(c, &why.out)
	c.Flags().BoolVar(&why.probe, "probe", false, "also connect, if that is allowed")
	cliflags.AddPolicyFlags(c.Flags(), &why.options)
	return c
}

func (w *whyCommand) run(c *cobra.Command, args []string) error {
	operation := args[0]
	operand := args[1]
	if operation == "request" && len(args) != 3 {
		return cliflags.NewUsageError(c, errors.New("expected a method and a URL after request"))
	}
	if operation != "request" && len(args) > 2 && c.ArgsLenAtDash() != 2 {
		return cliflags.NewUsageError(c, fmt.Errorf("expected one path or host, but %q follows it", args[2]))
	}
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	if isInsideSandbox(host) {
		return w.askSupervisor(c, host, args)
	}
	p, err := policy.Load(w.options)
	if err != nil {
		return err
	}
	if enabled := p.Settings.Value(settings.Enabled); !enabled.On {
		verdict := settings.Verdict{Allowed: true, Reason: "sandboxing is off", Source: enabled.Source}
		return w.out.Print(verdict, func() { w.printVerdict(operation+" "+operand, verdict, "") })
	}
	switch operation {
	case "read", "write":
		return w.explainPath(p, pathrule.Access(operation), operand, args[2:])
	case "connect":
		return w.explainConnection(c.Context(), p, operand)
	case "request":
		return w.explainRequest(c.Context(), p, operand, args[2])
	}
	return cliflags.NewUsageError(c, fmt.Errorf("expected read, write, connect or request, not %q", operation))
}

func (w *whyCommand) printVerdict(request string, verdict settings.Verdict, hostName string) {
	if verdict.Allowed {
		w.out.PrintStyled(report.Green, "allowed: "+request)
	} else {
		w.out.PrintStyled(report.Red, "denied: "+request)
	}
	w.out.PrintRow("rule", verdict.Why())
	if fix := verdict.Hint(hostName); fix != "" {
		w.out.PrintRow("fix", fix)
	}
}

func (w *whyCommand) explainPath(p *policy.Policy, access pathrule.Access, path string, commandArgs []string) error {
	resolved, err := p.Resolve(policy.Command{Args: commandArgs})
	if err != nil {
		return err
	}
	decision := resolved.Decide(path, access.RequiredLevel())
	err = w.out.Print(decision, func() {
		requestedPath := filepath.Clean(p.Host.Abs(path, resolved.Dir))
		w.printVerdict(string(access)+" "+requestedPath, decision.Verdict, "")
		if requestedPath != decision.Path {
			w.out.PrintRow("target", decision.Path)
		}
		if !decision.Allowed {
			return
		}
		_, grant, _ := resolved.Paths.Lookup(decision.Path)
		if description := report.DescribeBacking(grant.Backing); description != "" {
			w.out.PrintRow("shows", description)
		}
	})
	if err == nil && !decision.Allowed {
		return newExitError(exitDenied)
	}
	return err
}

// newDiagnosticDialer returns a dialer that evaluates and probes destinations as the proxy would under p.
func newDiagnosticDialer(p *policy.Policy) *egress.Dialer {
	return egress.New(context.Background(), egress.Config{
		Host: &proxy.Host{
			Env:         p.Host,
			Nameservers: p.Network.HostNetwork().Nameservers,
			FindHelper:  p.FindHelperExecutable,
			ExtraCAs:    p.ExtraCAs,
			NewCertPool: policy.Roots,
		},
		Rules:         func() *netrule.RuleSet { return p.Network },
		Timeout:       diagnosticDialTimeout,
		RetryPassword: true,
	})
}

func (w *whyCommand) explainConnection(ctx context.Context, p *policy.Policy, target string) error {
	destination, scheme, err := suggest.ParseDestination(target)
	if err != nil {
		return err
	}
	httpsPort := netrule.DefaultPort("https")
	destination.Port = cmp.Or(destination.Port, httpsPort)
	dialer := newDiagnosticDialer(p)
	defer dialer.Close()
	var finding proxy.Finding
	switch {
	case !w.probe || destination.Protocol != netrule.TCP:
		finding = dialer.Explain(ctx, destination)
	case scheme == "https", scheme == "wss", scheme == "" && destination.Port == httpsPort:
		finding = dialer.Probe(ctx, destination, &tls.Config{})
	default:
		finding = dialer.Probe(ctx, destination, nil)
	}
	err = w.out.Print(finding, func() {
		w.printFinding(destination, finding)
		if finding.Allowed && p.Network.FiltersRequests(finding.Destination) {
			w.out.PrintRow("requests", "only those that the request rules allow; see sluice why request")
		}
	})
	switch {
	case err != nil:
		return err
	case !finding.Allowed:
		return newExitError(exitDenied)
	case w.probe && finding.Failure != nil:
		return newExitError(exitProbeFailed)
	}
	return nil
}

func (w *whyCommand) printFinding(destination netrule.Destination, finding proxy.Finding) {
	w.printVerdict("connect "+destination.String(), finding.Verdict, destination.Host())
	for _, address := range finding.Addresses {
		verdict := "denied"
		if address.Allowed {
			verdict = "allowed"
		}
		w.out.PrintRow("address", fmt.Sprintf("%s (%s, %s)", address.Addr, address.Class, verdict))
	}
	// An invalid proxy variable or a failed PAC script selects no route.
	hasNoRoute := finding.Via == "" && finding.Failure != nil && finding.Failure.Stage == egress.Upstream
	if finding.Allowed && !hasNoRoute {
		w.out.PrintRow("route", cmp.Or(finding.Via, "direct"))
	}
	if finding.Failure != nil {
		w.out.PrintRow("failure", formatStage(finding.Failure.Stage)+": "+finding.Failure.Error())
	} else if finding.Reached != "" {
		w.out.PrintRow("probe", formatStage(finding.Reached)+" succeeded")
	}
}

// formatStage capitalizes the stages that are named for a protocol.
func formatStage(stage proxy.Stage) string {
	if stage == proxy.Resolving || stage == proxy.Connecting || stage == proxy.Securing {
		return strings.ToUpper(string(stage))
	}
	return string(stage)
}
