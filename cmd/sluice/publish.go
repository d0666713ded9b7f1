package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/launcher/control"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/textutil"
)

func newPublishCommand() *cobra.Command {
	var sandboxSelector string
	var isRemoval bool
	c := &cobra.Command{
		Use:     "publish [flags] [HOST_PORT:]PORT...",
		Short:   "Serve a port of a running sandbox on the host's loopback",
		Example: "  sluice publish 3000\n  sluice publish --session work 3001:3000\n  sluice publish --remove 3001",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var mappings []netrule.PortMapping
			for _, text := range args {
				mapping, err := netrule.ParsePortMapping(text)
				if err != nil {
					return err
				}
				mappings = append(mappings, mapping)
			}
			sandbox, err := selectSandbox(sandboxSelector)
			if err != nil {
				return err
			}
			for _, mapping := range mappings {
				if err := changePublishedPort(sandbox, mapping, isRemoval); err != nil {
					return err
				}
			}
			return nil
		},
	}
	addSandboxFlag(c, &sandboxSelector)
	c.Flags().BoolVar(&isRemoval, "remove", false, "stop serving these ports of the host")
	return c
}

func changePublishedPort(sandbox *control.Sandbox, mapping netrule.PortMapping, isRemoval bool) error {
	applyChange := sandbox.Publish
	result := fmt.Sprintf("port %d is published on localhost:%d", mapping.SandboxPort, mapping.HostPort)
	if isRemoval {
		applyChange = sandbox.Unpublish
		result = fmt.Sprintf("localhost:%d is closed", mapping.HostPort)
	}
	if err := applyChange(mapping); err != nil {
		return err
	}
	fmt.Println(textutil.Printable("sandbox " + sandbox.Label() + ": " + result))
	return nil
}
