package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

func newManagedCommand() *cobra.Command {
	var out report.Printer
	c := &cobra.Command{
		Use: "managed", Short: "Show the settings that an administrator has set", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			host, err := hostenv.New("", nil)
			if err != nil {
				return err
			}
			entries, err := policy.ManagedEntries(host)
			if err != nil {
				return err
			}
			return out.Print(entries, func() {
				out.PrintEntries(entries)
				if len(entries) == 0 {
					out.PrintLine("There are no managed settings.")
				}
			})
		},
	}
	cliflags.AddJSONFlag(c, &out)
	c.AddCommand(&cobra.Command{
		Use: "sync", Short: "As root, fetch and store the settings at managedSettingsUrl", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return syncManagedSettings() },
	})
	return c
}

func syncManagedSettings() error {
	if os.Geteuid() != 0 {
		return errors.New("only root can store managed settings")
	}
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	url, err := policy.SyncManaged(host, fetchSettings)
	switch {
	case err != nil:
		return fmt.Errorf("the last good copy stays: %w", err)
	case url == "":
		fmt.Println("No managed file has managedSettingsUrl, so no copy is kept.")
	default:
		fmt.Println("Stored the settings from " + textutil.Printable(url))
	}
	return nil
}

func fetchSettings(url string, extraCAs []byte) ([]byte, error) {
	client := http.Client{
		Timeout: time.Minute,
		Transport: &http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			TLSClientConfig: &tls.Config{RootCAs: policy.Roots(extraCAs)},
		},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if req.URL.Scheme != "https" || len(via) > 5 {
				return errors.New("more than 5 redirects, or a redirect to a URL that is not HTTPS")
			}
			return nil
		},
	}
	resp, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(url + " answered " + resp.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, resp.Body, settings.MaxFileBytes))
}
