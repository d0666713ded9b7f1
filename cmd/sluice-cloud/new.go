package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/cliflags"
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

const (
	defaultIdleTimeout = 30 * time.Minute
	maxProjectLabel    = 30
)

// newCommand holds the flags of `sluice cloud new`.
type newCommand struct {
	options     *policy.Options
	spec        cloud.Spec
	script      string
	include     []string
	isDetached  bool
	hasTerminal bool
}

func newNewCommand(options *policy.Options) *cobra.Command {
	n := &newCommand{options: options}
	c := &cobra.Command{
		Use:   "new [NAME] [flags] [-- CMD [ARG...]]",
		Short: "Create a session with a copy of the project, and attach to its shell or to CMD",
		Example: "  sluice cloud new\n  sluice cloud new tests --detach -- make test\n" +
			"  sluice cloud new -- sluice agent claude",
		RunE: n.run,
	}
	flags := c.Flags()
	flags.StringVarP(&n.script, "command", "c", "", "run `TEXT` in a shell")
	flags.BoolVarP(&n.isDetached, "detach", "d", false, "print the session's name, and leave the command running")
	flags.BoolVarP(&n.hasTerminal, "tty", "t", false, "give a detached command a terminal, to attach to later")
	flags.StringArrayVar(&n.include, "include", nil, "also upload `PATH`, which is ignored or denied")
	cliflags.AddStringFlags(flags, options, settings.CloudImage, settings.CloudIdleTimeout)
	flags.StringVar(&n.spec.RuntimeClass, "runtime-class", "", "select the pod's container runtime by `NAME`")
	flags.Func("pod-memory", "allocate `SIZE` of memory to the pod", newSizeSetter(&n.spec.MemoryBytes))
	flags.Func("storage", "request a volume of `SIZE`", newSizeSetter(&n.spec.StorageBytes))
	cliflags.AddPolicyFlags(flags, options)
	return c
}

func newSizeSetter(target *int64) func(string) error {
	return func(text string) (err error) {
		*target, err = units.RAMInBytes(text)
		return err
	}
}

func (n *newCommand) run(c *cobra.Command, args []string) error {
	names, args, err := parseCommandLine(c, n.script, args)
	if err != nil {
		return err
	}
	t, err := openTarget(n.options)
	if err != nil {
		return err
	}
	setup, err := t.buildSetup()
	if err != nil {
		return err
	}
	n.completeSpec(t, names)
	t.name = n.spec.Name
	ctx := c.Context()
	if err := t.backend.Create(ctx, n.spec); err != nil {
		return err
	}
	conn, err := n.fillSession(ctx, t, setup, args)
	if err != nil { // it holds nothing that this machine lacks
		return errors.Join(err, t.backend.Delete(context.WithoutCancel(ctx), t.name))
	}
	defer conn.Close()
	return n.startCommand(ctx, t, conn, args)
}

func (n *newCommand) completeSpec(t *target, names []string) {
	n.spec.ID = strings.ToLower(rand.Text()[:12])
	n.spec.Project = filepath.Base(t.policy.Project.Root)
	n.spec.Image = t.getSetting(settings.CloudImage)
	timeout, _ := time.ParseDuration(t.getSetting(settings.CloudIdleTimeout)) // policy.Load has validated it
	n.spec.IdleTimeout = cmp.Or(timeout, defaultIdleTimeout)
	if len(names) > 0 {
		n.spec.Name = names[0]
		return
	}
	isSeparator := func(character rune) bool { return cloud.CheckName(string(character)) != nil }
	label := strings.Join(strings.FieldsFunc(strings.ToLower(n.spec.Project), isSeparator), "-")
	n.spec.Name = strings.TrimLeft(label[:min(len(label), maxProjectLabel)]+"-"+n.spec.ID[:4], "-")
}

// buildSetup fails, before anything is created, for a policy with which no command could start.
func (t *target) buildSetup() (setup cloud.Setup, _ error) {
	resolved, err := t.policy.Resolve(policy.Command{})
	if err != nil {
		return setup, err
	}
	setup.GitName = resolved.GetGitConfig("user.name")
	setup.GitEmail = resolved.GetGitConfig("user.email")
	if t.policy.Project.Trusted {
		setup.TrustedProjectFile, _, err = t.policy.ProjectSettings()
	}
	if err != nil || !t.policy.Host.IsTrusted(t.policy.Project.Root, setup.TrustedProjectFile) {
		setup.TrustedProjectFile = nil
	}
	setup.Settings, err = t.policy.ExportSettings(t.isLocal())
	return setup, err
}

func (n *newCommand) fillSession(
	ctx context.Context, t *target, setup cloud.Setup, args []string,
) (*client.Client, error) {
	conn, err := t.connectWithCredentials(ctx, args)
	if err != nil {
		return nil, err
	}
	err = t.uploadProject(ctx, conn, n.include)
	if err == nil {
		err = conn.Configure(setup)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (n *newCommand) startCommand(ctx context.Context, t *target, conn *client.Client, args []string) error {
	command := cloud.Command{Args: args}
	if n.hasTerminal || (!n.isDetached && isInteractive()) {
		command = describeTerminal(args)
	}
	if n.isDetached {
		fmt.Println(t.name)
	} else if report.IsTerminal(os.Stderr) || len(args) == 0 {
		report.PrintNotice("created the session " + t.name)
	}
	if len(args) > 0 && !n.isDetached && command.Terminal == "" {
		return execCommand(ctx, conn, command)
	}
	if len(args) > 0 {
		if err := conn.Start(command); err != nil {
			return err
		}
	}
	if n.isDetached {
		return nil
	}
	return t.attach(ctx, conn, false)
}
