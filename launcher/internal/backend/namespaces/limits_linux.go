package namespaces

import (
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/launcher/internal/limits"
)

// findCgroupParent reads no file for a command without limits.
func findCgroupParent(commandLimits limits.Limits) string {
	if commandLimits.IsZero() {
		return ""
	}
	return limits.FindCgroupParent()
}

// handleViolation passes a LimitExceeded reply to the launcher, and reports whether change is one.
func (j *job) handleViolation(change reply) bool {
	if change.Kind == ipc.LimitExceeded {
		j.spec.OnLimitExceeded(change.Violation)
	}
	return change.Kind == ipc.LimitExceeded
}

// receiveBackgroundViolation waits, after the command has exited, until its remaining processes exit or exceed a limit.
func (j *job) receiveBackgroundViolation() {
	if j.spec.Limits.IsZero() {
		return
	}
	for {
		select {
		case change, isOpen := <-j.call.replies:
			if !isOpen || j.handleViolation(change) {
				return
			}
		case <-j.released:
			for len(j.call.replies) > 0 {
				j.handleViolation(<-j.call.replies)
			}
			return
		}
	}
}
