package main

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// credentialVariable holds the proxy's credential. A flag would be visible to other users in the process list.
const credentialVariable = "SLUICE_PROXY_CREDENTIAL"

func newProxyCommand() *cobra.Command {
	var options policy.Options
	var listen, caPath string
	c := &cobra.Command{
		Use:   "proxy [flags]",
		Short: "Serve the egress proxy alone, for HTTP, CONNECT and SOCKS5",
		Long: "Serve the egress proxy alone, and print its URL. " +
			"It confines nothing: only programs that use it are filtered.\n\n" +
			"On an address other than loopback it needs " + credentialVariable + "=USER:PASSWORD.",
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return serveProxy(c.Context(), options, listen, caPath) },
	}
	c.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "listen on `ADDRESS:PORT`; port 0 picks a free one")
	c.Flags().StringVar(&caPath, "write-ca", "", "write the CA certificate for request rules to `FILE`")
	cliflags.AddPolicyFlags(c.Flags(), &options)
	return c
}

func serveProxy(ctx context.Context, options policy.Options, listen, caPath string) error {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return fmt.Errorf("--listen: expected ADDRESS:PORT: %w", err)
	}
	credential := os.Getenv(credentialVariable)
	if _, password, _ := strings.Cut(credential, ":"); credential != "" && password == "" {
		return errors.New(credentialVariable + ": expected USER:PASSWORD")
	}
	if credential == "" && !addr.IP.IsLoopback() {
		return &textutil.HintError{
			Err:  fmt.Errorf("--listen: %s is not loopback, so the proxy needs a credential", listen),
			Hint: "set " + credentialVariable + "=USER:PASSWORD",
		}
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := launcher.OpenProxy(
		launcher.Config{Options: options, OnNotice: report.PrintNotice, OnEvent: func(e launcher.Event) {
			if !e.Allowed || e.Failure != nil {
				report.PrintNotice(e.Summary())
			}
		}},
		credential,
	)
	if err != nil {
		return err
	}
	defer server.Close()
	if server.IsUpstream(ctx, listener.Addr().(*net.TCPAddr).AddrPort()) {
		return fmt.Errorf(
			"the upstream proxy %s is this proxy itself, which would be a loop",
			server.Rules().UpstreamProxy().Source.Label(),
		)
	}
	if err := writeCACertificate(server, options, caPath); err != nil {
		return err
	}
	server.Serve(listener)
	fmt.Println("http://" + listener.Addr().String())
	<-ctx.Done()
	return nil
}

// writeCACertificate stores the certificate with which server intercepts the hosts under a request rule.
func writeCACertificate(server *launcher.Proxy, options policy.Options, path string) error {
	grant, err := server.RegisterCredentials(nil)
	switch {
	case err != nil:
		return err
	case grant.CACertificate == nil && path != "":
		return errors.New("--write-ca: there is no request rule, so no host is intercepted")
	case grant.CACertificate == nil:
		return nil
	case path == "":
		report.PrintNotice("HTTPS to a host under a request rule needs the certificate that --write-ca FILE stores")
		return nil
	}
	file, createdPath, err := openOutputFile(options, path)
	if err != nil {
		return fmt.Errorf("--write-ca: %w", err)
	}
	if createdPath != "" {
		err = file.Chmod(0o644) // the clients may run as other users
	}
	return errors.Join(err, pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: grant.CACertificate}), file.Close())
}
