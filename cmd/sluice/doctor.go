package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/doctor"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// doctorChecks run in order, once the settings have loaded.
var doctorChecks = []struct {
	name string
	run  func(context.Context, *policy.Policy) []doctor.Result
}{
	{"settings", checkSettings},
	{"sandbox", checkSandbox},
	{"helpers", checkHelpers},
	{"upstream", checkUpstream},
	{"limits", checkLimits},
	{"cloud", checkCloud},
}

func newDoctorCommand() *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "doctor", Short: "Start a test sandbox, and show the fix for each problem", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			results := runChecks(c.Context())
			if err := out.Print(results, func() { printCheckResults(&out, results) }); err != nil {
				return err
			}
			if slices.ContainsFunc(results, func(result doctor.Result) bool { return result.Health == doctor.Broken }) {
				return newExitError(1)
			}
			return nil
		},
	}
	cliflags.AddJSONFlag(c, &out)
	return c
}

func runChecks(ctx context.Context) []doctor.Result {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		results := doctor.ConvertError(err)
		results[0].Check = "settings"
		return results
	}
	var results []doctor.Result
	for _, check := range doctorChecks {
		for _, result := range check.run(ctx, p) {
			result.Check = check.name
			results = append(results, result)
		}
	}
	return results
}

func printCheckResults(out *report.Printer, results []doctor.Result) {
	for _, result := range results {
		out.PrintStyled(result.Health.SelectStyle(), string(result.Health)+": "+result.Check+": "+result.Detail)
		for line := range strings.Lines(result.Fix) {
			out.PrintRow(strings.TrimSuffix(line, "\n"))
		}
	}
}

// convertLimitations returns one result for each limitation, or one with okDetail if there are none.
func convertLimitations(limitations []launcher.Limitation, okDetail string) []doctor.Result {
	if len(limitations) == 0 {
		return []doctor.Result{{Health: doctor.OK, Detail: okDetail}}
	}
	var results []doctor.Result
	for _, limitation := range limitations {
		results = append(results, doctor.Result{Health: doctor.Limited, Detail: limitation.Message, Fix: limitation.Fix})
	}
	return results
}

func checkSettings(_ context.Context, p *policy.Policy) []doctor.Result {
	_, err := p.Resolve(policy.Command{})
	if _, isInvalid := errors.AsType[*settings.Error](err); isInvalid {
		return doctor.ConvertError(err)
	}
	if enabled := p.Settings.Value(settings.Enabled); !enabled.On {
		return []doctor.Result{{Health: doctor.Limited, Detail: report.FormatSandboxOff(enabled), Fix: "sluice enable"}}
	}
	if p.Untrusted {
		return []doctor.Result{{
			Health: doctor.Limited,
			Detail: policy.ProjectFile + " is not trusted",
			Fix:    "read it, and then run sluice trust",
		}}
	}
	return []doctor.Result{{Health: doctor.OK, Detail: "they load"}}
}

func checkUpstream(ctx context.Context, p *policy.Policy) []doctor.Result {
	if _, err := p.ExtraCAs(); err != nil {
		return doctor.ConvertError(err)
	}
	upstream := p.Network.UpstreamProxy()
	if upstream == nil {
		return []doctor.Result{{Health: doctor.OK, Detail: "there is none"}}
	}
	dialer := newDiagnosticDialer(p)
	defer dialer.Close()
	if err := dialer.CheckUpstream(ctx); err != nil {
		return []doctor.Result{{
			Health: doctor.Broken,
			Detail: strings.ReplaceAll(err.Error(), "\n", "; "),
			Fix:    "check the proxy settings " + upstream.Source.Label(),
		}}
	}
	detail := "reached and logged in: " + upstream.String() + " " + upstream.Source.Label()
	return []doctor.Result{{Health: doctor.OK, Detail: detail}}
}

// probeWorkingDir is a working directory that every policy accepts and that adds no grant.
const probeWorkingDir = "/usr"

func newProbeOptions() policy.Options {
	if runtime.GOOS == "windows" {
		return policy.Options{Sandbox: new(true)}
	}
	return policy.Options{Dir: probeWorkingDir, Sandbox: new(true)}
}

func checkSandbox(ctx context.Context, _ *policy.Policy) []doctor.Result {
	session, err := launcher.Open(launcher.Config{Options: newProbeOptions(), Required: true})
	if err != nil {
		return doctor.ConvertError(err)
	}
	defer session.Close()
	cmd := session.Command(ctx, "/bin/sh", "-c", ":")
	if err := cmd.Run(); err != nil {
		return doctor.ConvertError(err)
	}
	// checkHelpers reports the host's limitations, and the error if they cannot be listed.
	hostLimitations, _ := listHostLimitations()
	limitations := slices.DeleteFunc(slices.Clone(cmd.Limitations()), func(limitation launcher.Limitation) bool {
		return slices.ContainsFunc(hostLimitations, func(other launcher.Limitation) bool {
			return other.Code == limitation.Code
		})
	})
	detail := "a command ran in it, with its network set up"
	// The rules are loaded, so a failed query only leaves out the version.
	if firewall, _ := session.FirewallStatus(); firewall.Version != "" {
		detail += " by " + firewall.String()
	}
	return convertLimitations(limitations, detail)
}

func checkLimits(context.Context, *policy.Policy) []doctor.Result {
	return []doctor.Result{{Health: doctor.OK, Detail: launcher.DescribeLimitMechanism()}}
}

// checkCloud has no result unless cloud.context names a cluster. Only sluice-cloud links a Kubernetes client.
func checkCloud(ctx context.Context, p *policy.Policy) []doctor.Result {
	if p.Settings.Value(settings.CloudContext).Text == "" {
		return nil
	}
	path, err := p.FindHelperExecutable("sluice-cloud")
	if err != nil {
		return doctor.ConvertError(err)
	}
	helper := exec.CommandContext(ctx, path, doctor.ClusterCommand)
	// A kubeconfig's credential plugin may prompt the user.
	helper.Stdin = os.Stdin
	helper.Stderr = os.Stderr
	var results []doctor.Result
	output, err := helper.Output()
	if err == nil {
		err = json.Unmarshal(output, &results)
	}
	if err != nil {
		return doctor.ConvertError(fmt.Errorf("run %s %s: %w", path, doctor.ClusterCommand, err))
	}
	return results
}

func checkHelpers(context.Context, *policy.Policy) []doctor.Result {
	limitations, err := listHostLimitations()
	if err != nil {
		return doctor.ConvertError(err)
	}
	return convertLimitations(limitations, "none is missing")
}

func listHostLimitations() ([]launcher.Limitation, error) {
	p, err := policy.Load(newProbeOptions())
	if err != nil {
		return nil, err
	}
	resolved, err := p.Resolve(policy.Command{})
	if err != nil {
		return nil, err
	}
	return launcher.HostLimitations(resolved), nil
}
