package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/spnego"
)

// negotiator creates SPNEGO tokens from the user's ticket cache.
type negotiator struct {
	config *kerberosConfig
	client *client.Client
	// serviceHosts maps a proxy's host to the name for which the KDC has issued a ticket.
	serviceHosts map[string]string
}

func newNegotiator() (*negotiator, error) {
	paths := filepath.SplitList(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	config, err := loadKerberosConfig(paths...)
	if err != nil {
		return nil, err
	}
	cache, err := loadDefaultTicketCache(config)
	if err != nil {
		return nil, err
	}
	kerberosClient, err := client.NewFromCCache(cache, config.Config, client.DisablePAFXFAST(true))
	if err != nil {
		return nil, err
	}
	return &negotiator{config: config, client: kerberosClient, serviceHosts: map[string]string{}}, nil
}

// createToken returns a token for the HTTP service on host, in base64.
func (n *negotiator) createToken(host string) (string, error) {
	candidates := n.config.iterateServiceHosts(host)
	if serviceHost, isKnown := n.serviceHosts[host]; isKnown {
		candidates = slices.Values([]string{serviceHost})
	}
	var firstErr error
	for serviceHost := range candidates {
		token, err := spnego.SPNEGOClient(n.client, "HTTP/"+serviceHost).InitSecContext()
		if err == nil {
			n.serviceHosts[host] = serviceHost
			data, err := token.Marshal()
			return base64.StdEncoding.EncodeToString(data), err
		}
		if firstErr == nil {
			firstErr = fmt.Errorf("get a ticket for HTTP/%s: %w", serviceHost, err)
		}
		if cause, _ := errors.AsType[krberror.Krberror](err); cause.RootCause == krberror.NetworkingError {
			break // each further name would wait for the same timeout
		}
	}
	return "", firstErr
}
