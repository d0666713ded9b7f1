package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/launcher/cloud/filesync"
	"github.com/sluice/sluice/launcher/cloud/local"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// target is the backend that the settings select and, after selectSession, one of its sessions.
type target struct {
	options policy.Options
	policy  *policy.Policy
	backend cloud.Backend
	name    string
}

// openTarget uses a cluster only if cloud.context names one.
func openTarget(options *policy.Options) (*target, error) {
	loaded, err := policy.Load(*options)
	if err != nil {
		return nil, err
	}
	for _, text := range loaded.OverriddenFlags {
		report.PrintNotice(text)
	}
	t := &target{options: *options, policy: loaded}
	if t.isLocal() {
		t.backend = local.New(loaded.Host, serveLocalCommand)
		return t, nil
	}
	t.backend, err = newKubernetesBackend(t.getSetting(settings.CloudContext), t.getSetting(settings.CloudNamespace))
	return t, err
}

func (t *target) getSetting(key settings.Key) string { return t.policy.Settings.Value(key).Text }

func (t *target) isLocal() bool { return t.getSetting(settings.CloudContext) == "" }

// openSession is openTarget for a subcommand whose optional first argument names a session.
func openSession(ctx context.Context, options *policy.Options, names []string) (*target, error) {
	t, err := openTarget(options)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		t.name = names[0]
		return t, cloud.CheckName(t.name)
	}
	return t, t.selectOnlySession(ctx)
}

// selectOnlySession selects the current project's session, if it has exactly one.
func (t *target) selectOnlySession(ctx context.Context) error {
	sessions, err := t.backend.List(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, session := range sessions {
		hasSameName := session.Project == filepath.Base(t.policy.Project.Root)
		if hasSameName && !filesync.BelongsToOtherProject(t.policy, session.ID) {
			names = append(names, session.Name)
		}
	}
	switch len(names) {
	case 0:
		return &textutil.HintError{Err: errors.New("this project has no session"), Hint: "see sluice cloud list"}
	case 1:
		t.name = names[0]
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("this project has several sessions, so name one: %s", strings.Join(names, ", "))
}

// connect resumes the session if necessary, and shows progress on a terminal.
func (t *target) connect(ctx context.Context) (*client.Client, error) {
	var hasProgress bool
	showProgress := func(text string) {
		if report.IsTerminal(os.Stderr) {
			hasProgress = true
			fmt.Fprint(os.Stderr, "\r\x1b[Ksluice: ", textutil.Printable(text))
		}
	}
	conn, err := client.Connect(ctx, t.backend, t.name, showProgress)
	if hasProgress {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	return conn, err
}

// splitAtDash returns the arguments before and after "--".
func splitAtDash(c *cobra.Command, args []string) (before, after []string) {
	if c.ArgsLenAtDash() < 0 {
		return args, nil
	}
	return args[:c.ArgsLenAtDash()], args[c.ArgsLenAtDash():]
}
