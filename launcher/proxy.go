package launcher

import (
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// Proxy is the egress proxy without a sandbox. Like a sandbox's, it follows the settings files and writes the log.
type Proxy struct {
	*proxy.Server
	recorder *recorder
	reloader *policyReloader
}

// OpenProxy loads the policy and creates a proxy with no listener. If credential is "", clients need none.
func OpenProxy(config Config, credential string) (*Proxy, error) {
	p, err := policy.Locate(config.Options)
	if err == nil {
		p, err = p.LoadWithoutRoutes()
	}
	if err != nil {
		return nil, err
	}
	r := newRecorder(config)
	r.openLog(p.Host.StateDir())
	r.sharedSource.programs = "sluice proxy"
	reloader := newPolicyReloader(p, r.sendNotice)
	proxyConfig := reloader.newProxyConfig(r.recordSandboxConnection)
	proxyConfig.Credential = credential
	return &Proxy{Server: proxy.New(proxyConfig), recorder: r, reloader: reloader}, nil
}

// Close ends every connection.
func (p *Proxy) Close() {
	p.Server.Close()
	p.reloader.close()
	p.recorder.log.Flush()
}
