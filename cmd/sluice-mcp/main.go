// Command sluice-mcp serves one sandbox session over the Model Context Protocol. `sluice mcp` starts it.
package main

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
)

// exitFailure matches the status of sluice for its own errors.
const exitFailure = 125

func main() {
	if err := run(os.Args[1:]); err != nil {
		report.PrintNotice(err.Error())
		os.Exit(exitFailure)
	}
}

func decodeOptions(text string, options *policy.Options) error {
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return err
	}
	return options.GobDecode(encoded)
}

func run(args []string) error {
	var options policy.Options
	if len(args) != 1 || decodeOptions(args[0], &options) != nil {
		return errors.New("start this program with sluice mcp, of the same version")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return serveMCP(ctx, options, os.Stdin, os.Stdout)
}
