//go:build !linux

package objects

import (
	"errors"
	"os"
)

func cloneFile(*os.File, Source) error { return errors.ErrUnsupported }
