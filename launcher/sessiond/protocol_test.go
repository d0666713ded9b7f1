package sessiond

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/textutil"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheckName(t *testing.T) {
	for name, expected := range map[string]bool{
		"Agent_1-a": true, strings.Repeat("a", 64): true,
		"": false, "a/b": false, "..": false, strings.Repeat("a", 65): false,
	} {
		if err := CheckName(name); (err == nil) != expected {
			t.Errorf("CheckName(%q) = %v, expected valid = %t", name, err, expected)
		}
	}
}

func TestBypassConvertsToAnswer(t *testing.T) {
	for bypass, expected := range map[Bypass]launcher.Answer{
		BypassNone: launcher.No, BypassOnce: launcher.Once, BypassForSession: launcher.ForSession, 3: launcher.No,
	} {
		if actual := bypass.toAnswer(); actual != expected {
			t.Errorf("Bypass(%d).toAnswer() = %v, expected %v", bypass, actual, expected)
		}
	}
}

func TestCheckProtocolVersion(t *testing.T) {
	requireNoError(t, checkProtocolVersion(Status{ProtocolVersion: protocolVersion}))
	err := checkProtocolVersion(Status{Name: "a", ProtocolVersion: protocolVersion - 1})
	if hint, ok := errors.AsType[*textutil.HintError](err); !ok || hint.Hint != "run: sluice session stop a" {
		t.Errorf("checkProtocolVersion = %#v, expected a hint to stop the session", err)
	}
}

// describeError formats everything that callers test an error for.
func describeError(err error) string {
	description := fmt.Sprint(err, errors.Is(err, context.DeadlineExceeded), IsOnlyExitError(err))
	if exitError, ok := errors.AsType[*launcher.ExitError](err); ok {
		description += fmt.Sprintf(" exit=%d,%d", exitError.Code, exitError.Signal)
	}
	if execError, ok := errors.AsType[*launcher.ExecError](err); ok {
		description += fmt.Sprint(" notFound=", execError.NotFound)
	}
	if hintError, ok := errors.AsType[*textutil.HintError](err); ok {
		description += " hint=" + hintError.Hint
	}
	return description
}

func TestErrorsSurviveEncoding(t *testing.T) {
	cause := errors.New("caf\xe9")
	for _, original := range []error{
		nil,
		cause,
		&launcher.ExitError{Code: 3},
		errors.Join(context.DeadlineExceeded, &launcher.ExitError{Code: 137, Signal: 9}),
		&launcher.ExecError{Err: cause},
		&launcher.ExecError{Err: cause, NotFound: true},
		&textutil.HintError{Err: cause, Hint: "retry"},
	} {
		var buffer bytes.Buffer
		var received reply
		requireNoError(t, gob.NewEncoder(&buffer).Encode(reply{Failure: encodeError(original)}))
		requireNoError(t, gob.NewDecoder(&buffer).Decode(&received))
		if actual := describeError(decodeError(received.Failure)); actual != describeError(original) {
			t.Errorf("decoded error = %q, expected %q", actual, describeError(original))
		}
	}
}
