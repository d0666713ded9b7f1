package checkpoint

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/sluice/sluice/policy/workspace"
)

// Windows has no sandbox, and so no checkpoints.

type sourceFile struct{ *os.File }

func tryLock(string, int) (*os.File, error) { return nil, errors.ErrUnsupported }
func releaseLock(file *os.File)             { file.Close() }
func openFile(string) (sourceFile, error)   { return sourceFile{}, errors.ErrUnsupported }
func (f sourceFile) close()                 { f.Close() }
func readSymlink(string) (string, error)    { return "", errors.ErrUnsupported }

func (*reader) applySteps(context.Context, []workspace.Change, io.Writer) error {
	return errors.ErrUnsupported
}
