// Package inspect checks the TLS server name and HTTP Host headers in a tunnel against the host rules.
package inspect

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/inject"
	"github.com/sluice/sluice/proxy/internal/relay"
)

// inspector reads what a client sends on a tunnel, for the name that it asks the server for.
// One address often serves many names, so an allowed one could be the way to a denied one.
//
// It passes on what it has read before it waits for more. So it holds up no protocol, and
// yet the bytes that complete a ClientHello or a request's head go only after the verdict.
type inspector struct {
	dialer               *egress.Dialer
	credentials          *inject.Store
	route                *egress.Route
	from, to             *relay.Conn
	in                   *bufio.Reader // reads through the inspector
	unsent               []byte
	sent                 int64
	remainingHeaderBytes int64 // how much more the head that is being read may have
	readErr, writeErr    error
}

// ErrHostDenied ends a tunnel whose denial has been reported.
var ErrHostDenied = errors.New("the connection names a denied host")

func (i *inspector) flush() {
	if len(i.unsent) > 0 && i.writeErr == nil {
		_, i.writeErr = i.to.Write(i.unsent)
		i.sent += int64(len(i.unsent))
	}
	i.unsent = i.unsent[:0]
	if cap(i.unsent) > 2*inspectBufferSize {
		i.unsent = nil
	}
}

func (i *inspector) Read(p []byte) (n int, _ error) {
	i.flush()
	if i.writeErr != nil || i.readErr != nil {
		return 0, errors.Join(i.writeErr, i.readErr)
	}
	if i.remainingHeaderBytes <= 0 {
		return 0, errors.New("the head is too long")
	}
	n, i.readErr = i.from.Read(p)
	i.unsent = append(i.unsent, p[:n]...)
	i.remainingHeaderBytes -= int64(n)
	return n, i.readErr
}

const (
	inspectBufferSize = 2048
	// maxRequestLineBytes is how far it looks for the end of a first line, before it goes by the start.
	maxRequestLineBytes = 64 << 10
)

// inspectStream returns when the rest of the stream can be copied unseen, or has ended.
func (i *inspector) inspectStream() {
	i.remainingHeaderBytes = egress.MaxHeaderBytes
	i.in = bufio.NewReaderSize(i, inspectBufferSize)
	var name string
	var err error
	if first, _ := i.in.Peek(1); len(first) == 1 && first[0] >= 0x14 && first[0] <= 0x17 {
		if head, _ := i.in.Peek(2); len(head) == 2 && head[1] == 3 {
			name, err = i.readServerName()
		}
	}
	if err == nil {
		err = i.authorizeHost(name)
	}
	for err == nil && name == "" && i.startsRequest() {
		err = i.inspectRequest()
	}
	if err == nil || (i.readErr != nil && !errors.Is(err, ErrHostDenied)) || i.writeErr != nil {
		i.flush()
		return
	}
	if !i.route.Rules.HasHostRules() {
		i.flush()
		return
	}
	if !errors.Is(err, ErrHostDenied) {
		i.reportDenial(
			settings.Verdict{
				Reason: "its TLS or HTTP is malformed, so the host that it names cannot be evaluated",
				Source: settings.Source{Origin: settings.FromDefault},
			},
			i.route.Destination,
		)
	}
	i.readErr = ErrHostDenied
}

// readServerName returns the tunnel's own host if the ClientHello has no name.
func (i *inspector) readServerName() (string, error) {
	hello, err := readClientHello(i.in)
	if err != nil {
		return "", err
	}
	name, err := parseServerName(hello)
	return cmp.Or(name, i.route.Destination.Host()), err
}

// startsRequest reports whether a server might take what comes next for a request.
func (i *inspector) startsRequest() bool {
	for scannedBytes := 0; ; {
		head, err := i.in.Peek(scannedBytes + 1)
		switch full := errors.Is(err, bufio.ErrBufferFull); {
		case full && i.in.Size() < maxRequestLineBytes:
			i.in = bufio.NewReaderSize(i.in, maxRequestLineBytes)
			continue
		case full:
			method, target, _ := bytes.Cut(head, []byte(" "))
			return len(method) < 32 && bytes.Contains(target[:min(len(target), 8)], []byte("/"))
		case err != nil:
			return false
		}
		head, _ = i.in.Peek(i.in.Buffered())
		switch end := bytes.IndexByte(head[scannedBytes:], '\n'); {
		case head[0] == '\r' || head[0] == '\n':
			_, _ = i.in.Discard(1)
		case !httpguts.IsTokenRune(rune(head[0])):
			return false
		case end >= 0:
			return bytes.Contains(head[:scannedBytes+end], []byte("HTTP/1."))
		default:
			scannedBytes = len(head)
		}
	}
}

func (i *inspector) inspectRequest() error {
	req, err := http.ReadRequest(i.in)
	if err != nil {
		return err
	}
	host, _, _ := netrule.SplitPort(req.Host)
	if req.Method != http.MethodConnect { // that is for a proxy which the rules allow, and names no host of its own
		if err := i.authorizeHost(host); err != nil {
			return err
		}
	}
	_ = i.credentials.InjectCredentials(
		req.Context(),
		i.dialer.Report,
		i.route,
		req,
		false,
	) // it only reports placeholders
	i.remainingHeaderBytes = math.MaxInt64
	if req.Body != http.NoBody {
		_, err, _ = relay.CopyBuffered(io.Discard, req.Body, nil)
	}
	i.remainingHeaderBytes = egress.MaxHeaderBytes
	return err
}

func (i *inspector) authorizeHost(host string) error {
	d := i.route.Destination
	rules := i.route.Rules
	if host == "" || strings.EqualFold(host, d.Host()) || !rules.HasHostRules() {
		return nil
	}
	requested, err := netrule.NewDestination(netrule.TCP, host, d.Port)
	if err != nil || requested.Name == "" || requested.Name == d.Name || requested.Name == d.Full {
		return err
	}
	v := rules.DecideUnresolved(requested)
	requested.Addr = d.Addr
	if d.Addr.IsValid() {
		v = rules.Decide(requested)
	}
	if v.Allowed && i.credentials.RequiresFiltering(rules, requested) {
		v = settings.Verdict{Reason: "its requests are filtered", Source: v.Source}
	}
	if v.Allowed {
		return nil
	}
	v.Reason = fmt.Sprintf("%s, and a connection to %s asked for it", v.Reason, d.Host())
	i.reportDenial(v, requested)
	return ErrHostDenied
}

func (i *inspector) reportDenial(v settings.Verdict, d netrule.Destination) {
	i.dialer.Report(egress.Event{Time: time.Now(), Inbound: i.route.Inbound, Destination: d, Verdict: v})
}

// ForwardPrefix forwards the start of a client's stream while it checks host names and reports placeholders.
// It reads nothing if there are no host rules and no credentials. readErr is io.EOF at the end of the stream.
func ForwardPrefix(
	dialer *egress.Dialer,
	credentials *inject.Store,
	r *egress.Route,
	to, from *relay.Conn,
) (sent int64, readErr, writeErr error) {
	if r.Rules == nil || (!r.Rules.HasHostRules() && credentials.IsEmpty()) {
		return 0, nil, nil
	}
	i := inspector{dialer: dialer, credentials: credentials, route: r, from: from, to: to}
	i.inspectStream()
	return i.sent, i.readErr, i.writeErr
}
