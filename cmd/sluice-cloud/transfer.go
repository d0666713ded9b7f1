package main

import (
	"context"
	"errors"
	"os"

	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/launcher/cloud/client"
	"github.com/sluice/sluice/launcher/cloud/filesync"
)

func (t *target) newSyncClient(conn *client.Client) *filesync.Client {
	syncClient := &filesync.Client{
		Config:      launcher.Config{Options: t.options, OnNotice: report.PrintNotice},
		SessionID:   conn.Status.ID,
		SessionName: t.name,
		OpenStream:  conn.OpenSyncStream,
	}
	if report.IsTerminal(os.Stderr) {
		syncClient.Progress = os.Stderr
	}
	return syncClient
}

func (t *target) uploadProject(ctx context.Context, conn *client.Client, include []string) error {
	result, err := t.newSyncClient(conn).Push(ctx, filesync.PushOptions{Include: include})
	if err != nil {
		return err
	}
	printProblems(result)
	if len(result.Conflicts)+len(result.Failures) > 0 {
		return errors.New("the upload of the project is incomplete")
	}
	return nil
}

// listUnpulled resumes the session, since only its supervisor can tell.
func (t *target) listUnpulled(ctx context.Context) ([]string, error) {
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if !conn.Status.IsConfigured { // it has run no command
		return nil, nil
	}
	return t.newSyncClient(conn).ListUnpulled(ctx)
}
