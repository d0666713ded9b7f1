package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println("sluice", version.String()) },
	}
}
