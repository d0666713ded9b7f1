//go:build unix

package backend_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
)

func TestStreamsCopyInputAndMergeEqualWriters(t *testing.T) {
	var streams backend.Streams
	var output bytes.Buffer
	fds, err := streams.Open(strings.NewReader("input"), &output, &output)
	backendtest.RequireNoError(t, err)
	_, err = io.Copy(fds[1], fds[0])
	backendtest.RequireNoError(t, err)
	streams.CloseChildFiles()
	backendtest.RequireNoError(t, streams.Wait())
	if output.String() != "input" || fds[1] != fds[2] {
		t.Errorf("got output %q and files %v, expected %q and one shared pipe", &output, fds, "input")
	}
}

func TestStreamsWaitReturnsWhileThePipeIsStillOpen(t *testing.T) {
	var streams backend.Streams
	var output bytes.Buffer
	fds, err := streams.Open(nil, &output, os.Stderr)
	backendtest.RequireNoError(t, err)
	defer streams.CloseChildFiles()
	_, err = fds[1].WriteString("early")
	backendtest.RequireNoError(t, errors.Join(err, streams.Wait()))
	_, err = fds[1].WriteString("late")
	if output.String() != "early" || err != nil || fds[2] != os.Stderr {
		t.Errorf("got output %q and late write error %v, expected %q and none", &output, err, "early")
	}
}
