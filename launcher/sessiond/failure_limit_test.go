package sessiond

import (
	"errors"
	"syscall"
	"testing"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/settings"
)

func TestLimitErrorSurvivesEncoding(t *testing.T) {
	expected := &launcher.LimitError{
		LimitViolation: launcher.LimitViolation{Resource: launcher.ResourceProcesses, Limit: 8, Peak: 21},
		Source:         settings.Source{Origin: settings.FromFlag, Name: "--max-processes"},
	}
	err := decodeError(encodeError(errors.Join(expected, &launcher.ExitError{Code: 137, Signal: syscall.SIGKILL})))
	if actual, ok := errors.AsType[*launcher.LimitError](err); !ok || *actual != *expected {
		t.Errorf("decoded %#v; expected %#v", actual, expected)
	}
	if exitError, ok := errors.AsType[*launcher.ExitError](err); !ok || exitError.Code != 137 {
		t.Errorf("decoded %#v; expected exit status 137", exitError)
	}
}
