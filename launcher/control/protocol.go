package control

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// protocolVersion is incremented when a server would misinterpret a request. Adding an operation does not change it.
const protocolVersion = 1

const socketSuffix = ".sock"

func getSocketDir(stateDir string) string { return filepath.Join(stateDir, "running") }

// Handler performs the requests for one sandbox. Its methods are called concurrently, and are documented on [Sandbox].
type Handler interface {
	GetIdentity() Identity
	ReadStatus() Status
	Explain(context.Context, netrule.Destination) (settings.Verdict, error)
	Grant(settings.Fix) (startsAllowlist bool, err error)
	GrantPath(policy.PathGrant) (previous settings.Verdict, err error)
	Publish(netrule.PortMapping) error
	Unpublish(netrule.PortMapping) error
}

type operation string

const (
	opIdentify   operation = "identify"
	opReadStatus operation = "read-status"
	opExplain    operation = "explain"
	opGrant      operation = "grant"
	opGrantPath  operation = "grant-path"
	opPublish    operation = "publish"
	opUnpublish  operation = "unpublish"
)

// request has the argument of its Operation set.
type request struct {
	Version     int
	Operation   operation
	Destination netrule.Destination
	Fix         settings.Fix
	PathGrant   policy.PathGrant
	Mapping     netrule.PortMapping
}

// reply has the result of the operation set, or else ErrorText and perhaps Hint.
type reply struct {
	Status          Status
	Verdict         settings.Verdict
	StartsAllowlist bool

	ErrorText, Hint string
}

func (r *reply) setError(err error) {
	if err != nil {
		r.ErrorText = err.Error()
	}
	if hintError, hasHint := errors.AsType[*textutil.HintError](err); hasHint {
		r.Hint = hintError.Hint
	}
}

func (r *reply) getError() error {
	switch {
	case r.ErrorText == "":
		return nil
	case r.Hint == "":
		return errors.New(r.ErrorText)
	}
	return &textutil.HintError{Err: errors.New(r.ErrorText), Hint: r.Hint}
}

var errVersionMismatch = errors.New("the sandbox was started by another version of sluice")

func dispatchRequest(ctx context.Context, handler Handler, message request) (result reply, err error) {
	if message.Version != protocolVersion {
		return result, errVersionMismatch
	}
	switch message.Operation {
	case opIdentify:
		result.Status.Identity = handler.GetIdentity()
	case opReadStatus:
		result.Status = handler.ReadStatus()
	case opExplain:
		result.Verdict, err = handler.Explain(ctx, message.Destination)
	case opGrant:
		result.StartsAllowlist, err = handler.Grant(message.Fix)
	case opGrantPath:
		result.Verdict, err = handler.GrantPath(message.PathGrant)
	case opPublish:
		err = handler.Publish(message.Mapping)
	case opUnpublish:
		err = handler.Unpublish(message.Mapping)
	default:
		err = fmt.Errorf("operation %q: %w", message.Operation, errVersionMismatch)
	}
	return result, err
}
