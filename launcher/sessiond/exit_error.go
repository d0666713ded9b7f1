package sessiond

import "github.com/sluice/sluice/launcher"

// IsOnlyExitError reports whether err is an ExitError that is neither wrapped in a message nor joined with an error
// of another type.
func IsOnlyExitError(err error) bool {
	switch typed := err.(type) { //nolint:errorlint // the shape of the tree is what is tested
	case *launcher.ExitError:
		return true
	case interface{ Unwrap() []error }:
		return len(typed.Unwrap()) == 1 && IsOnlyExitError(typed.Unwrap()[0])
	default:
		return false
	}
}
