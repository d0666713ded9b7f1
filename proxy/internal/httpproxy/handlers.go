package httpproxy

import (
	"io"
	"log"
	"net/http"

	"github.com/elazarl/goproxy"

	"github.com/sluice/sluice/proxy/egress"
)

// newGoproxy registers the handlers, which run in order. The first request handler that returns a response
// ends the chain. goproxy's constructor is not used: it reads the host's proxy variables and logs to stderr.
func (w *Server) newGoproxy() *goproxy.ProxyHttpServer {
	p := &goproxy.ProxyHttpServer{
		Logger:                 log.New(io.Discard, "", 0),
		KeepAcceptEncoding:     true,
		KeepDestinationHeaders: true,
	}
	p.OnRequest().HandleConnectFunc(w.authorizeConnect)
	p.OnRequest().DoFunc(w.authorizeRequest)
	p.OnRequest().DoFunc(w.filterRequest)
	p.OnRequest().DoFunc(w.filterPush)
	p.OnRequest().DoFunc(w.injectCredentials)
	p.OnRequest().DoFunc(w.selectTransport)
	p.OnResponse().DoFunc(w.redactResponse)
	return p
}

func (w *Server) authorizeRequest(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
	x := getExchange(req.Context())
	ctx.UserData = x
	x.Route = w.config.Dialer.Authorize(req.Context(), egress.Inbound(req.URL.Scheme), x.destination)
	if !x.IsOpen() {
		return req, w.rejectRequest(req, x.Event)
	}
	return req, nil
}

func (w *Server) injectCredentials(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
	x := ctx.UserData.(*exchange)
	err := w.config.Credentials.InjectCredentials(w.ctx, w.config.Dialer.Report, x.Route, req, x.intercepted)
	if err != nil {
		x.Failure = &egress.Failure{Stage: egress.Fetching, Err: err}
		return req, w.rejectRequest(req, x.Event)
	}
	return req, nil
}

func (w *Server) selectTransport(req *http.Request, ctx *goproxy.ProxyCtx) (*http.Request, *http.Response) {
	x := ctx.UserData.(*exchange)
	_ = http.NewResponseController(x.responseWriter).EnableFullDuplex()
	x.forwarded = true
	ctx.RoundTripper = x
	return req, nil
}

func (w *Server) redactResponse(resp *http.Response, ctx *goproxy.ProxyCtx) *http.Response {
	x := ctx.UserData.(*exchange)
	if !x.intercepted || !x.hasResponse {
		return resp
	}
	if x.body == nil {
		w.config.Credentials.RedactResponse(resp)
		return resp
	}
	// goproxy deletes Content-Length if a handler replaces resp.Body, so the inner body is wrapped instead.
	resp.Body = x.body
	w.config.Credentials.RedactResponse(resp)
	x.body = resp.Body
	resp.Body = x
	return resp
}

// rejectRequest reports e before the client can see the response.
func (w *Server) rejectRequest(req *http.Request, e egress.Event) *http.Response {
	w.config.Dialer.Report(e)
	return newErrorResponse(req, e)
}
