//go:build unix

package quarantine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/sluice/sluice/policy"
)

// gitTimeout bounds one run of Git, which a FIFO in the repository would otherwise block.
const gitTimeout = 10 * time.Second

// gitRunner runs a Git that no sandboxed command could have replaced, with none of the user's configuration.
type gitRunner struct {
	files *policy.Resolved
}

// run returns Git's standard output, as much as there is if Git fails.
func (g gitRunner) run(environ []string, input []byte, args ...string) ([]byte, error) {
	path := g.files.FindExecutable("git")
	if path == "" {
		return nil, errors.New("git is not installed in a directory that sandboxed commands cannot write")
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/"
	cmd.Env = append(environ, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return output, fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return output, nil
}
