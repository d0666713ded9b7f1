package launcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/launcher/event"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/proxy"
)

// The requests that a sandboxed command can make of its own supervisor. None of them changes a rule.
const (
	checkpointPath = "/checkpoint"
	logPath        = "/log"
	whyPath        = "/why"

	maxQuestionBytes = 64 << 10
)

// Question asks for the verdict on a path, or else on a connection or one of its requests.
type Question struct {
	// Path is absolute.
	Path   string
	Access pathrule.Access
	// Address is HOST:PORT.
	Address string
	Request *netrule.Request
}

// Supervisor is the supervisor of the sandbox that this process is in.
type Supervisor struct{ proxyURL *url.URL }

// FindSupervisor takes the value of HTTP_PROXY inside a sandbox.
func FindSupervisor(proxyVariable string) (Supervisor, error) {
	proxyURL, err := url.Parse(proxyVariable)
	if err != nil || proxyURL.Host == "" {
		return Supervisor{}, errors.New("HTTP_PROXY must have the value that the sandbox gave it")
	}
	return Supervisor{proxyURL: proxyURL}, nil
}

// MarkCheckpoint calls [Session.MarkCheckpoint].
func (s Supervisor) MarkCheckpoint(ctx context.Context) (int64, error) {
	return callSupervisor[int64](ctx, s, checkpointPath, Question{})
}

// ListEvents returns the logged events of this sandbox.
func (s Supervisor) ListEvents(ctx context.Context) ([]Event, error) {
	return callSupervisor[[]Event](ctx, s, logPath, Question{})
}

// Explain returns the verdict of this sandbox's policy.
func (s Supervisor) Explain(ctx context.Context, question Question) (Event, error) {
	return callSupervisor[Event](ctx, s, whyPath, question)
}

func callSupervisor[Result any](ctx context.Context, s Supervisor, path string, question Question) (Result, error) {
	var result Result
	body, err := json.Marshal(question)
	if err != nil {
		return result, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+proxy.ControlHost+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	resp, err := (&http.Transport{Proxy: http.ProxyURL(s.proxyURL), DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return result, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(resp.Body, maxQuestionBytes)) // a part is enough
		return result, errors.New(strings.TrimSpace(string(message)))
	}
	err = json.NewDecoder(resp.Body).Decode(&result)
	return result, err
}

// serveInside answers the requests of a [Supervisor].
func (s *Session) serveInside(w http.ResponseWriter, req *http.Request) {
	var question Question
	if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxQuestionBytes)).Decode(&question); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch req.URL.Path {
	case checkpointPath:
		runNumber, err := s.MarkCheckpoint(req.Context())
		writeResult(w, runNumber, err)
	case logPath:
		events, err := s.listOwnEvents(req.Context())
		writeResult(w, events, err)
	case whyPath:
		verdict, err := s.answerQuestion(req.Context(), question)
		writeResult(w, verdict, err)
	default:
		http.NotFound(w, req)
	}
}

func writeResult[Result any](w http.ResponseWriter, result Result, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	_ = json.NewEncoder(w).Encode(result) // the client may have exited
}

func (s *Session) listOwnEvents(ctx context.Context) (events []Event, _ error) {
	s.recorder.log.Flush()
	addOwnEvent := func(e Event) {
		if e.Run == s.recorder.runID {
			events = append(events, e)
		}
	}
	err := event.ReadLog(ctx, s.reloader.getLoaded().Host.StateDir(), addOwnEvent, nil)
	return events, err
}

func (s *Session) answerQuestion(ctx context.Context, question Question) (Event, error) {
	current := s.Policy()
	if question.Path != "" {
		files, err := s.resolveFiles(current, policy.Command{})
		if err != nil {
			return Event{}, err
		}
		decision := files.Decide(question.Path, question.Access.RequiredLevel())
		return event.FromFileDenial(pathrule.Denial{Decision: decision, Access: question.Access}), nil
	}
	e, err := s.Explain(ctx, question.Address)
	if err == nil && question.Request != nil && e.Allowed && current.Network.FiltersRequests(e.Destination) {
		e.Verdict = current.Network.DecideRequest(e.Destination, *question.Request)
	}
	return e, err
}
