package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/upstreamhelper"
)

const (
	routeTTL  = 5 * time.Minute
	maxRoutes = 4096
	// unreachableTTL is how long a proxy that was not reached goes to the end of a script's list.
	unreachableTTL = time.Minute
)

// route is a PAC script's answer.
type route struct {
	hops    []netrule.Hop
	expires time.Time
}

// Hops returns the ways to a destination, to be tried in turn. It is plain for plain HTTP.
func (c *Client) Hops(
	ctx context.Context,
	u *netrule.Upstream,
	d netrule.Destination,
	isPlainHTTP bool,
) ([]netrule.Hop, error) {
	switch {
	case u.IsExempt(d):
		return []netrule.Hop{{}}, nil
	case isPlainHTTP && u.Plain.Scheme == netrule.SchemeInvalid,
		!isPlainHTTP && u.Tunnel.Scheme == netrule.SchemeInvalid:
		return nil, u.VariableError
	case u.PAC == "" && isPlainHTTP:
		return c.sortByReachability(u.ListHops(u.Plain)), nil
	case u.PAC == "":
		return c.sortByReachability(u.ListHops(u.Tunnel)), nil
	}
	// As in a browser, the script sees no path.
	target := "https://" + strings.TrimSuffix(d.String(), ":443") + "/"
	if isPlainHTTP {
		target = "http://" + strings.TrimSuffix(d.String(), ":80") + "/"
	}
	hops, err := c.queryPAC(ctx, upstreamhelper.Request{Op: upstreamhelper.FindProxy, Subject: u.PAC, URL: target})
	return c.sortByReachability(hops), err
}

// sortByReachability returns hops with those that were recently unreachable at the end.
func (c *Client) sortByReachability(hops []netrule.Hop) []netrule.Hop {
	if len(hops) < 2 {
		return hops
	}
	var reachable, unreachable []netrule.Hop
	for _, hop := range hops {
		if c.getUnreachableMarker(hop).IsSet() {
			unreachable = append(unreachable, hop)
		} else {
			reachable = append(reachable, hop)
		}
	}
	return append(reachable, unreachable...)
}

func (c *Client) getUnreachableMarker(hop netrule.Hop) hostenv.Marker {
	return c.getHostEnv().Marker("down", hop.String(), unreachableTTL)
}

// MarkUnreachable remembers that a proxy was not reached, so that the next connection does not wait for it.
func (c *Client) MarkUnreachable(hop netrule.Hop) { _ = c.getUnreachableMarker(hop).Set() }

// Proxies returns every proxy that the settings or the script are known to name.
func (c *Client) Proxies(ctx context.Context, u *netrule.Upstream) ([]netrule.Hop, error) {
	hops := u.ListHops(u.Plain)
	if tunnelHops := u.ListHops(u.Tunnel); !slices.Equal(hops, tunnelHops) {
		hops = append(hops, tunnelHops...)
	}
	var err error
	if u.PAC != "" {
		_, err = c.queryPAC(ctx, upstreamhelper.Request{Op: upstreamhelper.LoadPAC, Subject: u.PAC})
		c.mu.Lock()
		defer c.mu.Unlock()
		hops = slices.Clone(c.pacProxies)
	}
	return slices.DeleteFunc(
		slices.Compact(hops),
		func(h netrule.Hop) bool { return h.Scheme == netrule.SchemeDirect || h.Scheme == netrule.SchemeInvalid },
	), err
}

func (c *Client) queryPAC(ctx context.Context, r upstreamhelper.Request) ([]netrule.Hop, error) {
	key := r.Subject + " " + r.URL
	c.mu.Lock()
	cached := c.routes.Get(key)
	c.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.hops, nil
	}
	if c.config.Host != nil && strings.HasPrefix(r.Subject, "https:") {
		r.CAs, _ = c.config.Host.ExtraCAs() // the launch has reported it
	}
	text, err := c.pac.SendRequest(ctx, r)
	hops := parsePACResult(text)
	if err == nil && hops == nil && r.Op == upstreamhelper.FindProxy {
		err = fmt.Errorf("it returned %q, which names no usable route", text)
	}
	if err != nil {
		return nil, fmt.Errorf("the PAC script %s failed: %w", r.Subject, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.routes.Put(key, route{hops, time.Now().Add(routeTTL)}, maxRoutes)
	for _, hop := range hops {
		if !slices.Contains(c.pacProxies, hop) && len(c.pacProxies) < maxRoutes {
			c.pacProxies = append(c.pacProxies, hop)
		}
	}
	return hops, nil
}

// parsePACResult reads a list such as "PROXY a:3128; DIRECT", and leaves out what it cannot use.
func parsePACResult(text string) (hops []netrule.Hop) {
	schemes := map[string]netrule.Scheme{
		"PROXY":  netrule.SchemeHTTP,
		"HTTP":   netrule.SchemeHTTP,
		"HTTPS":  netrule.SchemeHTTPS,
		"SOCKS":  netrule.SchemeSOCKS5,
		"SOCKS4": netrule.SchemeSOCKS4,
		"SOCKS5": netrule.SchemeSOCKS5,
	}
	for item := range strings.SplitSeq(strings.ToUpper(text), ";") {
		switch words := strings.Fields(item); {
		case len(words) == 1 && words[0] == "DIRECT":
			hops = append(hops, netrule.Hop{})
		case len(words) == 2 && schemes[words[0]] != "":
			hop, _, err := netrule.ParseHop(string(schemes[words[0]]) + "://" + words[1])
			// A script may not name the host's Unix sockets or interfaces.
			if err == nil && hop.SocketPath == "" && hop.At.Addr.Zone() == "" {
				hops = append(hops, hop)
			}
		}
	}
	return hops
}
