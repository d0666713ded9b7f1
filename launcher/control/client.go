package control

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/launcher/internal/usersocket"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
)

const (
	// queryTimeout bounds the wait for each listed sandbox, whose supervisor may be suspended.
	queryTimeout = 2 * time.Second
	// changeTimeout bounds any other request, which may resolve a name or a file policy.
	changeTimeout = 45 * time.Second
)

var (
	errEnded        = errors.New("it has ended")
	errUnresponsive = errors.New("it does not respond; its supervisor may be suspended")
)

// Sandbox is a client of one running sandbox.
type Sandbox struct {
	Identity
	stateDir string
}

// Explain evaluates destination under the sandbox's rules, without connecting.
func (s *Sandbox) Explain(destination netrule.Destination) (settings.Verdict, error) {
	result, err := s.sendChange(request{Operation: opExplain, Destination: destination})
	return result.Verdict, err
}

// Grant applies fix until the sandbox ends. startsAllowlist reports whether that denies the rest of the internet.
func (s *Sandbox) Grant(fix settings.Fix) (startsAllowlist bool, err error) {
	result, err := s.sendChange(request{Operation: opGrant, Fix: fix})
	return result.StartsAllowlist, err
}

// GrantPath applies grant to the sandbox's later commands. It returns the results of [policy.Policy.CheckPathGrant],
// and changes nothing if the access is allowed already.
func (s *Sandbox) GrantPath(grant policy.PathGrant) (previous settings.Verdict, err error) {
	result, err := s.sendChange(request{Operation: opGrantPath, PathGrant: grant})
	return result.Verdict, err
}

// Publish serves mapping until the sandbox ends. It replaces a mapping that has the same host port.
func (s *Sandbox) Publish(mapping netrule.PortMapping) error {
	_, err := s.sendChange(request{Operation: opPublish, Mapping: mapping})
	return err
}

// Unpublish stops serving the host port of mapping, unless a settings file publishes it.
func (s *Sandbox) Unpublish(mapping netrule.PortMapping) error {
	_, err := s.sendChange(request{Operation: opUnpublish, Mapping: mapping})
	return err
}

func (s *Sandbox) sendChange(message request) (reply, error) {
	return sendRequest(s.stateDir, s.ID, message, changeTimeout)
}

// dialSandbox connects to the socket of the sandbox id, and removes it if its supervisor was killed.
func dialSandbox(stateDir, id string) (net.Conn, error) {
	directory := getSocketDir(stateDir)
	conn, err := usersocket.Dial(directory, id+socketSuffix)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		_ = os.Remove(filepath.Join(directory, id+socketSuffix)) // another client may have removed it
		return nil, errEnded
	case errors.Is(err, fs.ErrNotExist):
		return nil, errEnded
	case errors.Is(err, syscall.EAGAIN):
		return nil, errUnresponsive
	}
	return conn, err
}

func sendRequest(stateDir, id string, message request, timeout time.Duration) (reply, error) {
	var result reply
	conn, err := dialSandbox(stateDir, id)
	if err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(timeout))
		message.Version = protocolVersion
		_ = gob.NewEncoder(conn).Encode(message) // a server that denies the peer replies without reading
		err = gob.NewDecoder(conn).Decode(&result)
	}
	switch {
	case err == nil:
		return result, result.getError()
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = errUnresponsive
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		err = errEnded
	}
	return result, fmt.Errorf("sandbox %s: %w", id, err)
}

func listSocketIDs(stateDir string) []string {
	entries, _ := os.ReadDir(getSocketDir(stateDir)) // the first sandbox creates the directory
	var ids []string
	for _, entry := range entries {
		if id, isSocket := strings.CutSuffix(entry.Name(), socketSuffix); isSocket {
			ids = append(ids, id)
		}
	}
	return ids
}

func removeStaleSockets(stateDir string) {
	for _, id := range listSocketIDs(stateDir) {
		if conn, err := dialSandbox(stateDir, id); err == nil {
			conn.Close()
		}
	}
}

// List returns the status of each running sandbox, the oldest first, and an error for each that did not report one.
func List(stateDir string) ([]Status, []error) { return queryAll(stateDir, opReadStatus) }

func queryAll(stateDir string, op operation) (statuses []Status, failures []error) {
	ids := listSocketIDs(stateDir)
	replies := make([]reply, len(ids))
	queryErrors := make([]error, len(ids))
	var queries sync.WaitGroup
	for index, id := range ids {
		queries.Go(func() {
			replies[index], queryErrors[index] = sendRequest(stateDir, id, request{Operation: op}, queryTimeout)
		})
	}
	queries.Wait()
	statuses = []Status{}
	for index, err := range queryErrors {
		if err == nil {
			statuses = append(statuses, replies[index].Status)
		} else if !errors.Is(err, errEnded) {
			failures = append(failures, err)
		}
	}
	slices.SortStableFunc(statuses, func(a, b Status) int { return a.Started.Compare(b.Started) })
	return statuses, failures
}
