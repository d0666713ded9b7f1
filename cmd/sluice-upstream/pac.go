package main

import (
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dop251/goja"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostnet"
)

const (
	maxScriptBytes = 4 << 20
	// scriptTimeout bounds one call of a script, with the lookups that it makes.
	scriptTimeout = 5 * time.Second
	lookupTimeout = time.Second
)

//go:embed pac.js
var pacFunctions string

// script is a loaded proxy auto-configuration file.
type script struct {
	location       string
	literalProxies string // the proxies in its text, written as a result
	vm             *goja.Runtime
}

func loadScript(location string, extraCAs []byte) (*script, error) {
	body, err := openScript(location, extraCAs)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := io.ReadAll(
		io.LimitReader(transform.NewReader(body, unicode.BOMOverride(transform.Nop)), maxScriptBytes+1),
	)
	if err != nil {
		return nil, err
	} else if len(text) > maxScriptBytes {
		return nil, errors.New("larger than the limit of 4 MiB")
	}
	if !utf8.Valid(text) {
		text, err = charmap.Windows1252.NewDecoder().Bytes(text)
		if err != nil {
			return nil, err
		}
	}
	literalProxies := regexp.MustCompile(`\b(?:PROXY|HTTPS?|SOCKS[45]?) +[\w.:\[\]-]+:\d+`).FindAllString(string(text), -1)
	s := &script{location: location, literalProxies: strings.Join(literalProxies, ";"), vm: goja.New()}
	s.vm.SetMaxCallStackSize(10_000)
	if err := errors.Join(s.vm.Set("dnsResolve", s.dnsResolve), s.vm.Set("myIpAddress", myIPAddress)); err != nil {
		return nil, err
	}
	if err := s.defineExtensions(); err != nil {
		return nil, err
	}
	defer s.startTimeout()()
	if _, err := s.vm.RunString(pacFunctions); err != nil {
		return nil, err
	}
	if _, err := s.vm.RunScript(location, string(text)); err != nil {
		return nil, err
	}
	return s, nil
}

func openScript(location string, extraCAs []byte) (io.ReadCloser, error) {
	if !strings.Contains(location, "://") {
		return os.Open(location)
	}
	direct := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: policy.Roots(extraCAs)}}
	resp, err := (&http.Client{Transport: direct, Timeout: 10 * time.Second}).Get(location)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, errors.New(resp.Status)
	}
	return resp.Body, nil
}

func (s *script) startTimeout() (stop func() bool) {
	s.vm.ClearInterrupt()
	return time.AfterFunc(
		scriptTimeout,
		func() { s.vm.Interrupt(fmt.Sprint("it ran past the limit of ", scriptTimeout)) },
	).Stop
}

func (s *script) findProxy(target string) (string, error) {
	u, err := url.Parse(target)
	if err != nil {
		return "", err
	}
	find, ok := goja.AssertFunction(s.vm.Get("FindProxyForURLEx"))
	if !ok {
		find, ok = goja.AssertFunction(s.vm.Get("FindProxyForURL"))
	}
	if !ok {
		return "", errors.New("it has no function FindProxyForURL")
	}
	defer s.startTimeout()()
	result, err := find(goja.Undefined(), s.vm.ToValue(target), s.vm.ToValue(u.Hostname()))
	if err != nil {
		return "", err
	}
	if goja.IsNull(result) {
		return "DIRECT", nil
	}
	return result.String(), nil
}

func (s *script) dnsResolve(host string) goja.Value {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	if addrs, err := net.DefaultResolver.LookupIP(ctx, "ip4", host); err == nil {
		return s.vm.ToValue(addrs[0].String())
	}
	return goja.Null()
}

// myIPAddress is the address of the default route. Connecting a datagram socket sends nothing.
func myIPAddress() string {
	conn, err := net.Dial("udp4", "192.0.2.1:9")
	if err == nil {
		defer conn.Close()
		return conn.LocalAddr().(*net.UDPAddr).IP.String()
	}
	hostNetwork, _ := hostnet.Read()
	for _, p := range hostNetwork.Prefixes {
		if p.Addr().Is4() && !p.Addr().IsLoopback() {
			return p.Addr().String()
		}
	}
	return "127.0.0.1"
}
