package fsguard

import (
	"context"
	"io"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
)

// UnshareHardLinks has no files to copy, since Windows starts no sandboxed command.
func UnshareHardLinks(context.Context, *hostenv.Host, *policy.Resolved, io.Writer) error {
	return nil
}
