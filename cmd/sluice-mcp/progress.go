package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// progressInterval is the period of progress notifications, with which a client can reset its request timeout.
const progressInterval = time.Second

// startProgress reports the elapsed time of request until stop is called, if the client has sent a progress token.
func startProgress(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		start := time.Now()
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			elapsed := time.Since(start)
			// The call's own reply reports a closed connection.
			_ = request.Session.NotifyProgress(context.WithoutCancel(ctx), &mcp.ProgressNotificationParams{
				ProgressToken: token,
				Progress:      elapsed.Seconds(),
				Message:       fmt.Sprintf("running for %s", elapsed.Round(time.Second)),
			})
		}
	})
	return func() {
		cancel()
		reporter.Wait() // no notification may follow the reply
	}
}
