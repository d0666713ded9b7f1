package main

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
)

// askSupervisor prints the verdict of the sandbox that this process is in, whose settings it cannot read.
func (w *whyCommand) askSupervisor(c *cobra.Command, host *hostenv.Host, args []string) error {
	if w.probe || !reflect.DeepEqual(w.options, policy.Options{}) {
		return cliflags.NewUsageError(c, errors.New("inside the sandbox, why takes neither --probe nor policy flags"))
	}
	question, subject, err := parseQuestion(host, args)
	if err != nil {
		return cliflags.NewUsageError(c, err)
	}
	supervisor, err := findSupervisor(host)
	if err != nil {
		return err
	}
	answer, err := supervisor.Explain(c.Context(), question)
	if err != nil {
		return err
	}
	hostName := ""
	if question.Path == "" {
		hostName = answer.Destination.Host()
	}
	err = w.out.Print(answer.Verdict, func() { w.printVerdict(subject, answer.Verdict, hostName) })
	if err == nil && !answer.Allowed {
		return newExitError(exitDenied)
	}
	return err
}

func parseQuestion(host *hostenv.Host, args []string) (_ launcher.Question, subject string, _ error) {
	switch operation := args[0]; operation {
	case "read", "write":
		path := host.Abs(args[1], host.Dir)
		return launcher.Question{Path: path, Access: pathrule.Access(operation)}, operation + " " + path, nil
	case "connect":
		destination, _, err := suggest.ParseDestination(args[1])
		destination.Port = cmp.Or(destination.Port, netrule.DefaultPort("https"))
		return launcher.Question{Address: destination.String()}, "connect " + destination.String(), err
	case "request":
		destination, request, err := parseRequest(args[1], args[2])
		return launcher.Question{Address: destination.String(), Request: &request}, strings.Join(args[1:], " "), err
	default:
		return launcher.Question{}, "", fmt.Errorf("expected read, write, connect or request, not %q", operation)
	}
}
