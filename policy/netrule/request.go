package netrule

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Request is the part of an HTTP request that the request rules evaluate.
type Request struct {
	Method string
	// Path is escaped as the client sent it. Query excludes the question mark.
	Path, Query string
	Header      http.Header
	HasBody     bool
}

// These methods exist only in rules.
const (
	methodAny     = "*"
	methodRead    = "READ"
	methodUpgrade = "UPGRADE"
)

// The suffixes of Git's smart HTTP protocol; see gitprotocol-http(5).
const (
	gitRefsSuffix  = "/info/refs"
	gitFetchSuffix = "/git-upload-pack"
	gitFetchType   = "application/x-git-upload-pack-request"
	gitPushService = "git-receive-pack"
)

// overrideHeaders make some servers use another method or path than that of the request line.
var overrideHeaders = []string{
	"x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url",
}

// checkUnambiguous returns an error if a server could take the request for one with another method or path.
func (r *Request) checkUnambiguous() error {
	for name := range r.Header {
		if len(name) > 1 && name[0]|0x20 == 'x' { // CGI does not distinguish "_" from "-"
			if slices.Contains(overrideHeaders, strings.ToLower(strings.ReplaceAll(name, "_", "-"))) {
				return fmt.Errorf("the header %s can override the method or the path", name)
			}
		}
	}
	if _, hasOverride := r.lookupParameter("_method"); hasOverride {
		return errors.New("the parameter _method can override the method")
	}
	if r.Method == methodRead || r.Method == methodUpgrade || r.Method == methodAny {
		return fmt.Errorf("%s is not an HTTP method", r.Method)
	}
	if protocols := r.Header["Upgrade"]; r.isUpgrade() && !strings.EqualFold(strings.Join(protocols, ","), "websocket") {
		return errors.New("an upgrade to a protocol other than WebSocket could carry any request")
	}
	if r.isUpgrade() && (r.Method != http.MethodGet || r.HasBody) { // a server may ignore the Upgrade header
		return errors.New("a WebSocket handshake must be a GET without a body")
	}
	return nil
}

// lookupParameter returns the first value of name in the query, which some servers also split at ";".
func (r *Request) lookupParameter(name string) (value string, isFound bool) {
	for pair := range strings.FieldsFuncSeq(r.Query, func(c rune) bool { return c == '&' || c == ';' }) {
		key, value, _ := strings.Cut(pair, "=")
		key, _ = url.QueryUnescape(key) // an invalid key is not name
		if key == name {
			return value, true
		}
	}
	return "", false
}

func (r *Request) isUpgrade() bool { return len(r.Header["Upgrade"]) > 0 }

func (r *Request) hasSafeMethod() bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
}

func (r *Request) isGitFetch() bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.Path, gitFetchSuffix) &&
		r.Header.Get("Content-Type") == gitFetchType
}

// startsGitPush reports whether this is a push's first request, the only one whose error text Git prints.
func (r *Request) startsGitPush() bool {
	service, _ := r.lookupParameter("service")
	return service == gitPushService && strings.HasSuffix(r.Path, gitRefsSuffix)
}

// listAllowingMethods returns the methods of an allow rule that match r, the one to suggest first.
func (r *Request) listAllowingMethods() []string {
	switch {
	case r.isUpgrade():
		return []string{methodUpgrade, methodAny}
	case r.isGitFetch(), r.hasSafeMethod() && !r.HasBody && !r.startsGitPush():
		return []string{methodRead, r.Method, methodAny}
	}
	return []string{r.Method, methodAny}
}

// listBlockingMethods returns the methods of a block rule that match r.
func (r *Request) listBlockingMethods() []string {
	upper := Request{Method: strings.ToUpper(r.Method)}
	methods := append(r.listAllowingMethods(), upper.Method)
	if upper.hasSafeMethod() {
		methods = append(methods, methodRead)
	}
	return methods
}

// requestPath holds the two ways in which servers divide a path into decoded segments.
type requestPath struct {
	literal []string
	// normalized has no ";" parameters and no empty segment but the last, and is also divided at an encoded slash.
	normalized []string
}

// splitLiteral returns the literal segments, with a scoped package's name as two.
func (p requestPath) splitLiteral() []string { return strings.Split(strings.Join(p.literal, "/"), "/") }

// parseRequestPath returns an error for a path that a server could resolve to another.
func parseRequestPath(escaped string) (requestPath, error) {
	var path requestPath
	rest, isAbsolute := strings.CutPrefix(escaped, "/")
	if !isAbsolute && escaped != "" {
		return path, errors.New("the path does not start with a slash")
	}
	for raw := range strings.SplitSeq(rest, "/") {
		segment, err := decodeSegment(raw)
		if err != nil {
			return path, err
		}
		path.literal = append(path.literal, segment)
		for part := range strings.SplitSeq(segment, "/") {
			part, _, _ = strings.Cut(part, ";")
			if part != "" && strings.Trim(part, ". ") == "" {
				return path, errors.New("the path has a dot segment")
			}
			if last := len(path.normalized) - 1; last >= 0 && path.normalized[last] == "" {
				path.normalized = path.normalized[:last]
			}
			path.normalized = append(path.normalized, part)
		}
	}
	return path, nil
}

func decodeSegment(raw string) (string, error) {
	segment, err := url.PathUnescape(raw)
	if err != nil || strings.ContainsAny(raw, "?#") {
		return "", errors.New("the path is not validly escaped")
	}
	// npm's clients ask for a scoped package as @scope%2fname.
	isScopedName := strings.HasPrefix(segment, "@") && strings.Count(segment, "/") == 1
	if strings.Contains(segment, `\`) || (strings.Contains(segment, "/") && !isScopedName) {
		return "", errors.New("the path has an encoded slash or a backslash")
	}
	if strings.ContainsFunc(segment, unicode.IsControl) {
		return "", errors.New("the path has a control character")
	}
	if twice, err := url.PathUnescape(segment); err == nil && twice != segment {
		return "", errors.New("the path is escaped twice")
	}
	return segment, nil
}
