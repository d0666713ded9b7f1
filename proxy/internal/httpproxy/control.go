package httpproxy

import "net/http"

// ControlHost is the host of the requests that Config.Control answers. Its domain is reserved, so no server has
// that name.
const ControlHost = "control.sluice.invalid"

func (w *Server) isControlRequest(req *http.Request) bool {
	return w.config.Control != nil && req.URL.Host == ControlHost
}
