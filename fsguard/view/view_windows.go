package view

import (
	"errors"
	"io"
	"io/fs"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
)

// View is not supported on Windows.
type View struct{}

// Open is not supported.
func Open(*hostenv.Host, *policy.Resolved) (*View, error) { return nil, errors.ErrUnsupported }

func (*View) Close()                       {}
func (*View) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }
func (*View) Replace(string, string, func(io.Reader) ([]byte, error)) error {
	return errors.ErrUnsupported
}
