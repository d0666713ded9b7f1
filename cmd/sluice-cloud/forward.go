package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
)

func newForwardCommand(options *policy.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "forward [NAME] [HOST_PORT:]PORT",
		Short: "Serve a port of a session on this machine's loopback, until interrupted",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(c *cobra.Command, args []string) error {
			mapping, err := netrule.ParsePortMapping(args[len(args)-1])
			if err != nil {
				return err
			}
			t, err := openSession(c.Context(), options, args[:len(args)-1])
			if err != nil {
				return err
			}
			return t.forwardPort(c.Context(), mapping)
		},
	}
}

func (t *target) forwardPort(ctx context.Context, mapping netrule.PortMapping) error {
	conn, err := t.connect(ctx)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(mapping.HostPort))))
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Printf("Forwarding %s to port %d of %s\n", listener.Addr(), mapping.SandboxPort, t.name)
	var current atomic.Pointer[client.Client]
	current.Store(conn)
	go acceptConnections(listener, func(accepted net.Conn) error {
		return current.Load().Forward(accepted, mapping.SandboxPort)
	})
	for {
		current.Load().WaitUntilClosed(ctx)
		conn, err := t.reconnect(ctx)
		if err != nil {
			return err
		}
		current.Store(conn)
	}
}

func acceptConnections(listener net.Listener, forward func(net.Conn) error) {
	for {
		accepted, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				report.PrintError(err)
			}
			return
		}
		go func() {
			if err := forward(accepted); err != nil {
				report.PrintError(err)
			}
		}()
	}
}
