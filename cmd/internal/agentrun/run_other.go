//go:build !linux

package agentrun

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/textutil"
)

// Run fails, because replacing the agent's shells takes a mount namespace.
func Run(_ context.Context, name string, _ policy.Options, _ []string) error {
	return cmp.Or[error](launcher.Supported(), &textutil.HintError{
		Err:  errors.New("only on Linux can sluice separate an agent from its commands"),
		Hint: "wrap its shell tool instead: sluice agent install " + textutil.QuoteWords(name),
	})
}
