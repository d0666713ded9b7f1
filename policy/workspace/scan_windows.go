package workspace

import (
	"context"
	"errors"
)

// Scan fails, because Windows has no sandbox.
func (*Index) Scan(context.Context) ([]Change, error) { return nil, errors.ErrUnsupported }

// ReadStatus fails, because Windows has no sandbox.
func ReadStatus(string) (Status, error) { return Status{}, errors.ErrUnsupported }
