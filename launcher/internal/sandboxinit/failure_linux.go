package sandboxinit

import (
	"errors"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/netns/nssetup"
)

// encodeError converts err, which occurred at stage, for the supervisor. It returns nil if err is nil.
func encodeError(stage ipc.Stage, err error) *ipc.Failure {
	if err == nil {
		return nil
	}
	failure := *ipc.NewFailure(err)
	if errors.Is(err, mount.ErrUnsupported) {
		failure.Cause = ipc.CauseUnsupported
	}
	switch {
	case failure.Stage != ipc.StageNone:
	case errors.Is(err, mount.ErrProcDenied):
		failure.Stage = ipc.StageMountProc
	case errors.Is(err, nssetup.ErrSlirp):
		failure.Stage = ipc.StageSlirp
	case errors.Is(err, nssetup.ErrFirewall):
		failure.Stage = ipc.StageFirewall
	default:
		failure.Stage = stage
	}
	return &failure
}

// withStage returns err with stage attached, or nil if err is nil.
func withStage(stage ipc.Stage, err error) error {
	if err == nil {
		return nil
	}
	return encodeError(stage, err)
}
