//go:build !linux

package pathutil

import "errors"

// ReadWithoutSymlinks fails, because it needs the openat2 call of Linux.
func ReadWithoutSymlinks(string, int64) ([]byte, error) { return nil, errors.ErrUnsupported }
