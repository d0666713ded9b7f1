package main

import (
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud/manifests"
	"github.com/sluice/sluice/policy/hostenv"
)

// setupCommand holds the flags of `sluice cloud setup`.
type setupCommand struct {
	config              manifests.Config
	managedSettingsPath string
}

func newSetupCommand() *cobra.Command {
	s := &setupCommand{config: manifests.NewConfig()}
	c := &cobra.Command{
		Use:     "setup --user NAME... --image NAME [flags]",
		Short:   "Print the manifests with which an administrator offers sessions on a cluster",
		Example: "  sluice cloud setup --user ada@example.test --image example.test/sluice:1 | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE:    s.run,
	}
	config := &s.config
	admin := &config.Admin
	quota := &config.Quota
	flags := c.Flags()
	flags.StringArrayVar(&config.Users, "user", nil, "make a namespace for the user `NAME`")
	flags.StringVar(&s.managedSettingsPath, "managed-settings", "", "give every session the managed settings in `FILE`")
	flags.StringVar(&admin.SluiceImage, "image", "", "copy sluice's programs from the image `NAME`")
	flags.StringVar(&admin.DefaultImage, "default-image", "", "run sessions in the image `NAME` (default: --image)")
	flags.StringArrayVar(&config.AllowedImages, "allow-image", nil, "limit users' images to `NAME` or PREFIX*")
	flags.StringVar(&admin.RuntimeClass, "runtime-class", "", "require the RuntimeClass `NAME`")
	flags.StringArrayVar(&config.AllowedRuntimeClasses, "allow-runtime-class", nil, "let users select the class `NAME`")
	flags.StringVar(&admin.StorageClass, "storage-class", "", "require the StorageClass `NAME`")
	flags.StringVar(&admin.SeccompProfile, "seccomp-profile", "", "require the Localhost seccomp profile at `PATH`")
	flags.StringVar(&config.DefaultPriorityClass, "default-priority-class", "", "accept the default class `NAME`")
	flags.Func("allow-network", "open the private network `CIDR` to pods", newPrefixAppender(&config.AllowedNetworks))
	flags.Func("block-network", "close the network `CIDR` to pods", newPrefixAppender(&config.BlockedNetworks))
	flags.IntVar(&quota.Sessions, "max-sessions", quota.Sessions, "let each user keep `N` sessions")
	flags.IntVar(&quota.ActiveSessions, "max-active", quota.ActiveSessions, "let each user have `N` active sessions")
	flags.Func("max-memory", "let each user allocate `SIZE` of memory (default 64G)", newSizeSetter(&quota.MemoryBytes))
	flags.Func("max-storage", "let each user claim `SIZE` of storage (default 500G)", newSizeSetter(&quota.StorageBytes))
	cobra.CheckErr(c.MarkFlagRequired("user"))
	cobra.CheckErr(c.MarkFlagRequired("image"))
	return c
}

func newPrefixAppender(target *[]netip.Prefix) func(string) error {
	return func(text string) error {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("expected a network such as 192.0.2.0/24, not %q", text)
		}
		*target = append(*target, prefix)
		return nil
	}
}

func (s *setupCommand) run(c *cobra.Command, _ []string) error {
	s.config.Namespace = c.Flag("namespace").Value.String()
	if c.Flags().Changed("managed-settings") {
		if err := s.loadManagedSettings(); err != nil {
			return err
		}
	}
	output, err := manifests.Render(&s.config)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(output)
	return err
}

func (s *setupCommand) loadManagedSettings() error {
	host, err := hostenv.New("", nil)
	if err != nil {
		return err
	}
	document, err := manifests.ReadManagedSettings(host, s.managedSettingsPath)
	if err != nil {
		return err
	}
	for _, note := range document.Notes {
		report.PrintNotice(note)
	}
	s.config.Admin.ManagedSettings = string(document.Text)
	return nil
}
