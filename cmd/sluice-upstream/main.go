// Command sluice-upstream runs PAC scripts, makes Kerberos tokens and reads the
// credential store for sluice, which starts it when it is needed.
package main

import (
	"encoding/gob"
	"os"
	"os/signal"
	"syscall"

	"github.com/zalando/go-keyring"

	"github.com/sluice/sluice/proxy/upstreamhelper"
)

// keyringService is the name under which the credential store keeps proxy passwords.
const keyringService = "sluice-proxy"

type server struct {
	script     *script
	negotiator *negotiator
}

func main() {
	signal.Ignore(os.Interrupt, syscall.SIGQUIT) // the terminal's keys are for the sandboxed command
	var s server
	in := gob.NewDecoder(os.Stdin)
	out := gob.NewEncoder(os.Stdout)
	for {
		var request upstreamhelper.Request
		if in.Decode(&request) != nil {
			return
		}
		text, err := s.handleRequest(request)
		reply := upstreamhelper.Reply{Text: text}
		if err != nil {
			reply.Error = err.Error()
		}
		if out.Encode(reply) != nil {
			return
		}
	}
}

func (s *server) handleRequest(r upstreamhelper.Request) (text string, err error) {
	switch r.Op {
	case upstreamhelper.Negotiate:
		return s.createNegotiateToken(r.Subject)
	case upstreamhelper.Password:
		return keyring.Get(keyringService, r.Subject)
	}
	if s.script == nil || s.script.location != r.Subject {
		s.script, err = loadScript(r.Subject, r.CAs)
		if err != nil {
			return "", err
		}
	}
	if r.Op == upstreamhelper.LoadPAC {
		return s.script.literalProxies, nil
	}
	return s.script.findProxy(r.URL)
}

func (s *server) createNegotiateToken(host string) (token string, err error) {
	if s.negotiator == nil {
		s.negotiator, err = newNegotiator()
		if err != nil {
			return "", err
		}
	}
	token, err = s.negotiator.createToken(host)
	if err != nil {
		s.negotiator = nil // the user may run kinit
	}
	return token, err
}
