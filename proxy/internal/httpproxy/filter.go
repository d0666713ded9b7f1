package httpproxy

import (
	"io"
	"net"
	"net/http"

	"github.com/elazarl/goproxy"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
	"github.com/sluice/sluice/proxy/internal/gitpush"
)

// filterRequest applies the request rules. It precedes injectCredentials, so a denied request fetches no secret.
func (w *Server) filterRequest(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
	x := ctx.UserData.(*exchange)
	if x.intercepted || x.Rules.ProtectsBranches() {
		egress.RemoveHTTP2Upgrade(req)
	}
	x.EvaluateRequest(req)
	if !x.IsOpen() {
		return req, w.rejectRequest(req, x.Event)
	}
	return req, nil
}

// filterPush applies protectedBranches.
func (w *Server) filterPush(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
	x := ctx.UserData.(*exchange)
	if !x.Rules.ProtectsBranches() {
		return req, nil
	}
	rejection := gitpush.Check(req, x.Rules.DecideRefUpdate)
	if rejection == nil {
		return req, nil
	}
	x.Verdict = rejection.Verdict
	x.Request = egress.NewRequestLine(req)
	if rejection.Report == "" {
		return req, w.rejectRequest(req, x.Event)
	}
	w.config.Dialer.Report(x.Event)
	_, _ = io.Copy(io.Discard, req.Body) // Git reads the reply only after it has sent the whole pack
	return req, goproxy.NewResponse(req, gitpush.ReportType, http.StatusOK, rejection.Report)
}

// trackConnState reports a connection on which a client sent bytes that were not a request.
func (w *Server) trackConnState(conn net.Conn, state http.ConnState) {
	client := unwrapClientConn(conn)
	switch {
	case state == http.StateActive:
		client.hasData.Store(true)
	case state == http.StateClosed && client.hasData.Load() && !client.isHTTP.Load():
		w.reportOtherProtocol(client.origin)
	}
}

// reportOtherProtocol reports that a client of origin did not send HTTP, if origin is under a rule that requires it.
func (w *Server) reportOtherProtocol(origin *egress.Route) {
	if origin == nil || !w.config.Credentials.RequiresFiltering(origin.Rules, origin.Destination) {
		return
	}
	e := origin.Event
	e.Verdict = settings.Verdict{
		Reason:      "its requests are filtered, and the command did not send HTTP",
		Source:      origin.Source,
		Alternative: "give the request rules a port, and allow this one with --allow-host " + origin.Destination.String(),
	}
	w.config.Dialer.Report(e)
}
