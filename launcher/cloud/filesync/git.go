package filesync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// repositoryVariables would make Git use another repository than that of its working directory.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
}

var objectIDPattern = textutil.LazyRegexp(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

var errNoGit = errors.New("git is not installed")

// gitRunner runs Git in one directory.
type gitRunner struct {
	ctx context.Context
	// executable is "" if Git is not installed.
	executable string
	environ    []string
	directory  string
}

func (g gitRunner) enterDirectory(name string) gitRunner {
	g.directory = filepath.Join(g.directory, name)
	return g
}

func (g gitRunner) runWithStreams(input io.Reader, output io.Writer, args ...string) error {
	if g.executable == "" {
		return errNoGit
	}
	options := []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "--no-replace-objects"}
	command := exec.CommandContext(g.ctx, g.executable, append(options, args...)...)
	command.Dir = g.directory
	command.Env = slices.DeleteFunc(slices.Clone(g.environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVariables, name)
	})
	// An empty GIT_ALLOW_PROTOCOL keeps a partial clone from fetching.
	command.Env = append(command.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=",
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(g.directory))
	var stderr bytes.Buffer
	command.Stdin = input
	command.Stdout = output
	command.Stderr = &stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("git %s in %s: %w: %s", args[0], g.directory, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

// runWithInput returns the standard output without its last line break.
func (g gitRunner) runWithInput(input string, args ...string) (string, error) {
	var output strings.Builder
	err := g.runWithStreams(strings.NewReader(input), &output, args...)
	return strings.TrimSuffix(output.String(), "\n"), err
}

func (g gitRunner) runCommand(args ...string) (string, error) { return g.runWithInput("", args...) }

// runQuery is runCommand for a command whose exit status 1 means that it has found nothing.
func (g gitRunner) runQuery(args ...string) (string, error) {
	output, err := g.runCommand(args...)
	if exitErr, hasExited := errors.AsType[*exec.ExitError](err); hasExited && exitErr.ExitCode() == 1 {
		return "", nil
	}
	return output, err
}

func (g gitRunner) isAncestor(ancestor, descendant string) bool {
	_, err := g.runCommand("merge-base", "--is-ancestor", ancestor, descendant)
	return err == nil
}

func (g gitRunner) hasObject(objectID string) bool {
	_, err := g.runCommand("cat-file", "-e", objectID)
	return err == nil
}

// getCommonDir returns the absolute path of the directory with the repository's objects.
func (g gitRunner) getCommonDir() (string, error) {
	return g.runCommand("rev-parse", "--path-format=absolute", "--git-common-dir")
}

func splitRecords(text string, separator rune) []string {
	return strings.FieldsFunc(text, func(character rune) bool { return character == separator })
}

func joinRecords(records []string, terminator string) string {
	if len(records) == 0 {
		return ""
	}
	return strings.Join(records, terminator) + terminator
}
