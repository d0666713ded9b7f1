package view

import (
	"io/fs"

	"github.com/sluice/sluice/policy/pathrule"
)

// DeniedError is an access that the policy refuses. It counts as [fs.ErrPermission].
type DeniedError struct{ pathrule.Denial }

func (e *DeniedError) Error() string {
	return "cannot " + string(e.Access) + " " + e.Path + ": " + e.Why()
}
func (e *DeniedError) Unwrap() error { return fs.ErrPermission }
