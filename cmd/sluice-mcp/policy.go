package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
)

type policyInput struct {
	Read    string `json:"read,omitempty" jsonschema:"a path to check for reading"`
	Write   string `json:"write,omitempty" jsonschema:"a path to check for writing"`
	Connect string `json:"connect,omitempty" jsonschema:"HOST:PORT to check"`
}

func showPolicy(ctx context.Context, session *launcher.Session, in policyInput) (result, error) {
	if !session.Sandboxed() {
		return result{Output: "Sandboxing is off: commands run with all the user's access."}, nil
	}
	var output outputBuffer
	var r result
	var err error
	if in == (policyInput{}) {
		err = printEffectivePolicy(&output, session.Policy())
	} else {
		r, err = evaluateRequests(ctx, &output, session, in)
	}
	r.Output = strings.TrimSuffix(output.drain(), "\n")
	return r, err
}

func printEffectivePolicy(output io.Writer, p *policy.Policy) error {
	effective, err := report.DescribePolicy(p, policy.Command{})
	if err != nil {
		return err
	}
	return effective.Print(&report.Printer{Output: output})
}

// evaluateRequests prints the allowed requests of in to output, and returns the others as denials.
func evaluateRequests(
	ctx context.Context,
	output io.Writer,
	session *launcher.Session,
	in policyInput,
) (result, error) {
	resolved, err := session.Policy().Resolve(policy.Command{})
	if err != nil {
		return result{}, err
	}
	var r result
	recordVerdict := func(e launcher.Event, request string) {
		if e.Denied() {
			r.addDenials(e)
		} else {
			fmt.Fprintf(output, "allowed: %s: %s\n", request, e.Why())
		}
	}
	evaluatePath := func(access pathrule.Access, path string) {
		if path == "" {
			return
		}
		decision := resolved.Decide(path, access.RequiredLevel())
		e := launcher.Event{Kind: launcher.File, Verdict: decision.Verdict, Path: decision.Path, Access: access}
		recordVerdict(e, string(access)+" "+decision.Path)
	}
	evaluatePath(pathrule.AccessRead, in.Read)
	evaluatePath(pathrule.AccessWrite, in.Write)
	if in.Connect != "" {
		e, err := session.Explain(ctx, in.Connect)
		if err != nil {
			return r, err
		}
		recordVerdict(e, "connect "+in.Connect)
	}
	return r, nil
}
