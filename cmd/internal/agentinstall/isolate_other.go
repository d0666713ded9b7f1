//go:build !linux

package agentinstall

import (
	"context"
	"os"
	"os/exec"
)

// RunIsolated runs this program with args. Seatbelt profiles do not nest, so only proxy variables isolate the agent.
func RunIsolated(ctx context.Context, args ...string) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, executable, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// CompleteIsolation has nothing to complete.
func CompleteIsolation() error { return nil }

// listIsolationVariables makes the mock model the proxy, which forwards nothing.
func listIsolationVariables(modelURL string) []string {
	return []string{"HTTP_PROXY=" + modelURL, "HTTPS_PROXY=" + modelURL, "NO_PROXY=127.0.0.1"}
}
