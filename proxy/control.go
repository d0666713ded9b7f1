package proxy

import "github.com/sluice/sluice/proxy/internal/httpproxy"

// ControlHost is the host of the HTTP requests that [Config.Control] answers.
const ControlHost = httpproxy.ControlHost
