// Package procattr gives a command the umask, nice value and resource limits of a caller that is not its parent.
//
// Resource limits belong to a whole process, a lowered hard limit cannot be raised again, and Go runs no
// code between fork and exec. So where the attributes differ from those that the command would inherit, this
// program runs again as a [Trampoline], which applies them and executes the command.
package procattr

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/launcher/internal/procattr/inherited"
)

// These types are documented in package inherited.
type (
	Limit      = inherited.Limit
	Attributes = inherited.Attributes
)

// Changes are the attributes that differ from the inherited ones. The zero value changes nothing.
type Changes struct {
	SetUmask, SetNice bool
	Attributes
}

// IsEmpty reports whether there is nothing to change.
func (c Changes) IsEmpty() bool { return !c.SetUmask && !c.SetNice && len(c.Limits) == 0 }

// Diff returns what turns base into caller, as far as an unprivileged process can. Each warning
// names a soft limit or nice value that stays stricter than the caller's.
func Diff(base, caller Attributes) (changes Changes, warnings []string) {
	changes.Umask = caller.Umask
	changes.SetUmask = caller.Umask != base.Umask
	changes.Nice = caller.Nice
	changes.SetNice = caller.Nice > base.Nice
	if caller.Nice < base.Nice {
		warnings = append(warnings,
			fmt.Sprintf("the command gets the session's nice value %d, not %d", base.Nice, caller.Nice))
	}
	inheritedLimits := map[int]Limit{}
	for _, limit := range base.Limits {
		inheritedLimits[limit.Resource] = limit
	}
	for _, limit := range caller.Limits {
		baseLimit, known := inheritedLimits[limit.Resource]
		if known && limit.Hard > baseLimit.Hard {
			limit.Hard = baseLimit.Hard
		}
		if limit.Soft > limit.Hard {
			limit.Soft = limit.Hard
			warnings = append(warnings,
				fmt.Sprintf("%s is lowered to the session's hard limit of %d", limit.Name, limit.Hard))
		}
		if limit != baseLimit {
			changes.Limits = append(changes.Limits, limit)
		}
	}
	return changes, warnings
}

// Remote describes a command whose caller is another process.
type Remote struct {
	// Inherited is what the children of this process get.
	Inherited, Caller Attributes
}

type remoteKey struct{}

// WithRemote returns the context for a command of another process.
func WithRemote(ctx context.Context, remote Remote) context.Context {
	return context.WithValue(ctx, remoteKey{}, remote)
}

// RemoteFrom returns what [WithRemote] stored.
func RemoteFrom(ctx context.Context) (Remote, bool) {
	remote, ok := ctx.Value(remoteKey{}).(Remote)
	return remote, ok
}
