// Package gitpush reads the reference updates of a Git push over HTTP, and rejects a push that has a denied one.
// It does not see a push over ssh, or a change through a forge's API.
package gitpush

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/sluice/sluice/policy/settings"
)

// ReportType is the media type of [Rejection.Report].
const ReportType = "application/x-git-receive-pack-result"

const (
	service = "git-receive-pack"
	// maxCommandBytes bounds a push's list of commands, which is enough for more than 100,000 references.
	maxCommandBytes = 16 << 20
)

// Rejection is a push that must not be forwarded.
type Rejection struct {
	settings.Verdict
	// Report is the body of a reply that makes Git print the reason. It is "" if the client cannot read one.
	Report string
}

// Check returns nil if request changes no reference that decideRef denies. It then leaves request.Body readable from
// the start. A push that it cannot parse is rejected.
func Check(request *http.Request, decideRef func(ref string) settings.Verdict) *Rejection {
	if verdict, isDenied := checkReferencePaths(request, decideRef); isDenied {
		return &Rejection{Verdict: verdict}
	}
	if request.ContentLength == 0 || !namesService(request) {
		return nil
	}
	list, err := peekCommands(request)
	if err != nil {
		return &Rejection{Verdict: settings.Verdict{
			Reason: "the push cannot be checked against protectedBranches: " + err.Error(),
			Source: settings.Source{Origin: settings.FromDefault},
		}}
	}
	for _, ref := range list.refs {
		if verdict := decideRef(ref); !verdict.Allowed {
			return newRejection(list, verdict, decideRef)
		}
	}
	return nil
}

func newRejection(list *commandList, denial settings.Verdict, decideRef func(string) settings.Verdict) *Rejection {
	rejection := &Rejection{Verdict: denial}
	if list.hasCapability("report-status", "report-status-v2") {
		rejection.Report = list.formatReport(func(ref string) string {
			if verdict := decideRef(ref); !verdict.Allowed {
				return "sluice: " + verdict.Why()
			}
			return "sluice: the push also changes a protected branch"
		})
	}
	return rejection
}

// namesService reports whether any server could pass request to git-receive-pack.
func namesService(request *http.Request) bool {
	target := request.URL.Path + "?" + request.URL.RawQuery
	if decoded, err := url.PathUnescape(target); err == nil {
		target = decoded
	}
	text := request.URL.Path + target + strings.Join(request.Header["Content-Type"], ",")
	return strings.Contains(strings.ToLower(text), service)
}

// checkReferencePaths covers the dumb protocol, which writes a reference's file with WebDAV.
func checkReferencePaths(request *http.Request, decideRef func(string) settings.Verdict) (settings.Verdict, bool) {
	switch request.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, "PROPFIND":
		return settings.Verdict{}, false
	}
	for _, target := range []string{request.URL.Path, request.Header.Get("Destination")} {
		if _, branch, isBranch := strings.Cut(path.Clean(target), "/refs/heads/"); isBranch {
			if verdict := decideRef("refs/heads/" + branch); !verdict.Allowed {
				return verdict, true
			}
		}
	}
	return settings.Verdict{}, false
}

// peekCommands reads the commands from request.Body, and replaces the body with one that has all of its bytes.
func peekCommands(request *http.Request) (*commandList, error) {
	var consumed bytes.Buffer
	body := request.Body
	request.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&consumed, body), body}
	reader := io.TeeReader(io.LimitReader(body, maxCommandBytes), &consumed)
	switch encoding := strings.Join(request.Header["Content-Encoding"], ","); encoding {
	case "":
	case "gzip", "x-gzip":
		inflated, err := gzip.NewReader(reader)
		if err != nil {
			return nil, err
		}
		reader = io.LimitReader(inflated, maxCommandBytes)
	default:
		return nil, fmt.Errorf("its encoding is %.40q", encoding)
	}
	return readCommands(reader)
}
