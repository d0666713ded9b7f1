package store

import (
	"errors"
	"os"

	"github.com/sluice/sluice/policy/hostenv"
)

// ListUsage lists nothing, since no command has run here.
func ListUsage(*hostenv.Host, string) []Usage { return nil }

// Clean is not supported.
func Clean(*hostenv.Host, string) (busyCount int, err error) { return 0, errors.ErrUnsupported }

// RemoveAll is [os.RemoveAll].
func RemoveAll(path string) error { return os.RemoveAll(path) }

// MeasureDiskUsage returns 0, because no command runs here.
func MeasureDiskUsage(string) int64 { return 0 }
