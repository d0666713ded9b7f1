package launcher

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/policy"
)

type trackedBody struct {
	io.Reader
	isClosed atomic.Bool
}

func (b *trackedBody) Close() error {
	b.isClosed.Store(true)
	return nil
}

func startOrigin(t *testing.T) *httptest.Server {
	t.Helper()
	origin := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(origin.Close)
	return origin
}

func TestClientClosesRequestBodyOnDenial(t *testing.T) {
	allowed := startOrigin(t)
	denied := startOrigin(t)
	session, _ := openTestSession(
		t,
		Config{Options: policy.Options{AllowLocal: []string{allowed.Listener.Addr().String()}}},
	)
	response, err := session.Client().Get(allowed.URL)
	requireNoError(t, err)
	response.Body.Close()

	body := &trackedBody{Reader: strings.NewReader("data")}
	response, err = session.Client().Post(denied.URL, "text/plain", body)
	if err == nil {
		response.Body.Close()
	}
	requireErrorIs(t, "Post", err, fs.ErrPermission)
	if !body.isClosed.Load() {
		t.Error("the request body is open, expected it to be closed")
	}
}

func TestApprovalIsCachedForTheSession(t *testing.T) {
	address := startOrigin(t).Listener.Addr().String()
	for answer, expectedPrompts := range map[Answer]int{No: 1, Once: 2, ForSession: 1, Always: 1} {
		promptCount := 0
		session, _ := openTestSession(t, Config{ApproveConnection: func(context.Context, Event) Answer {
			promptCount++
			return answer
		}})
		for range 2 {
			conn, err := session.DialContext(t.Context(), "tcp", address)
			if err == nil {
				conn.Close()
			}
			if (err != nil) != (answer == No) {
				t.Errorf("answer %d: got error %v, expected one only for No", answer, err)
			}
		}
		if promptCount != expectedPrompts {
			t.Errorf("answer %d: got %d prompts, expected %d", answer, promptCount, expectedPrompts)
		}
		decision, err := session.Explain(t.Context(), address)
		if err != nil || decision.Allowed != (answer == Always) {
			t.Errorf("answer %d: Explain returned %+v, %v; expected a saved rule only for Always", answer, decision, err)
		}
	}
}

func TestClientAndDialContextFollowRequestRules(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/public/redirect" {
			http.Redirect(w, r, "/private", http.StatusFound)
		}
	}))
	defer origin.Close()
	address := origin.Listener.Addr().String()
	options := policy.Options{AllowLocal: []string{address}, AllowRequests: []string{"READ " + address + "/public/**"}}
	session, _ := openTestSession(t, Config{Options: options})
	for _, test := range []struct {
		path     string
		body     io.Reader
		expected bool
	}{
		{"/public/a", nil, true},
		{"/public/a", io.MultiReader(strings.NewReader("upload")), false},
		{"/private", nil, false},
		{"/public/redirect", nil, false},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, origin.URL+test.path, test.body)
		response, err := session.Client().Do(request)
		if err == nil {
			response.Body.Close()
		}
		if _, isDenied := errors.AsType[*DeniedError](err); isDenied == test.expected {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	if _, err := session.DialContext(t.Context(), "tcp", address); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("DialContext: got %v, expected a denial", err)
	}
}
