package filesync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice/sluice/launcher"
)

// workerArgument makes the program a worker. It appears in `sluice history`.
const workerArgument = "cloud-sync-worker"

func init() {
	if len(os.Args) != 2 || os.Args[1] != workerArgument {
		return
	}
	if err := serveTask(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

type taskKind uint8

const (
	// taskInspect writes a listing.
	taskInspect taskKind = iota + 1
	// taskCompare writes a comparison for each repository in Ancestors.
	taskCompare
	// taskExport writes the data for Import.Updates.
	taskExport
	// taskApply reads the files for Changes and a blob with the data for Import.Updates, and writes an outcome.
	taskApply
)

// task is the first message on a worker's standard input.
type task struct {
	Kind      taskKind
	Root      string
	Ancestors map[string][]string
	Changes   []fileChange
	Import    importRequest
}

// newGitRunner uses the Git on this process's PATH.
func newGitRunner(ctx context.Context, directory string) gitRunner {
	executable, err := exec.LookPath("git")
	if err != nil {
		executable = ""
	}
	return gitRunner{ctx: ctx, executable: executable, environ: os.Environ(), directory: directory}
}

func serveTask() error {
	input := newDecoder(os.Stdin)
	request, err := receiveMessage[task](input)
	if err != nil {
		return err
	}
	return runTask(newGitRunner(context.Background(), request.Root), request, input, newEncoder(os.Stdout))
}

func runTask(git gitRunner, request task, input *decoder, output *encoder) error {
	switch request.Kind {
	case taskInspect:
		result, err := inspectProject(git)
		if err != nil {
			return err
		}
		return sendMessage(output, result)
	case taskCompare:
		result, err := compareRepositories(git, request.Ancestors)
		if err != nil {
			return err
		}
		return sendMessage(output, result)
	case taskExport:
		return (&exporter{projectGit: git, output: output}).exportRepositories(request.Import.Updates)
	case taskApply:
		result, err := applyTransfer(git, request, input)
		return errors.Join(err, sendMessage(output, result))
	}
	return fmt.Errorf("unknown task %d", request.Kind)
}

func applyTransfer(git gitRunner, request task, input *decoder) (outcome, error) {
	files, err := openTree(request.Root)
	if err != nil {
		return outcome{}, err
	}
	defer files.close()
	// A sandbox keeps existing protected files read-only until Git has started. From then on it quarantines changes.
	_, _ = git.runQuery("config", "core.bare")
	result, err := files.applyFiles(input, request.Changes, nil)
	if err != nil {
		return result, err
	}
	request.Import.KeepsCheckout = request.Import.KeepsCheckout || !result.isComplete()
	result.Repositories, err = importRepositories(git, newDecoder(input.openBlob()), request.Import)
	return result, err
}

func findOwnExecutable() (string, error) {
	executable, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(executable)
}

// runWorker runs command, which is this program with workerArgument. payload follows request on its standard input.
func runWorker(command *launcher.Cmd, request task, payload io.Reader, output io.Writer) error {
	var header, stderr bytes.Buffer
	if err := sendMessage(newEncoder(&header), request); err != nil {
		return err
	}
	command.Stdin = io.MultiReader(&header, payload)
	command.Stdout = output
	command.Stderr = &stderr
	err := command.Run()
	if err != nil && stderr.Len() > 0 {
		return errors.New(string(bytes.TrimSpace(stderr.Bytes())))
	}
	return err
}
