package main

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/proxy"
)

// via is the proxy, and login the header for one that has a credential.
var via, login = func() (*url.URL, string) {
	u, _ := url.Parse(os.Getenv("HTTP_PROXY"))
	if u == nil || u.User == nil {
		return u, ""
	}
	password, _ := u.User.Password()
	return u, "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString(
		[]byte(u.User.Username()+":"+password),
	) + "\r\n"
}()

// dialThrough reaches target through a inbound: connect, http, socks, direct or udp.
func dialThrough(inbound, target string) (net.Conn, error) {
	switch inbound {
	case "direct":
		return net.Dial("tcp", target)
	case "udp":
		return net.Dial("udp", target)
	}

	if inbound == "socks" {
		socks, err := proxy.SOCKS5("tcp", via.Host, nil, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.Dial("tcp", target)
	}
	conn, err := net.Dial("tcp", via.Host)
	if err != nil || inbound == "http" {
		return conn, err
	}
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", target, login)
	resp, err := http.ReadResponse(bufio.NewReaderSize(conn, 512), &http.Request{Method: http.MethodConnect})
	if err == nil && resp.StatusCode != http.StatusOK {
		err = errors.New(resp.Status)
	}
	return conn, err
}

// fetchPage fetches n bytes on an open connection.
func fetchPage(conn net.Conn, r *bufio.Reader, buf []byte, inbound, target string, n int) error {
	origin := ""
	headers := ""
	if inbound == "http" {
		origin = "http://" + target
		headers = login
	}
	fmt.Fprintf(conn, "GET %s/bytes/%d HTTP/1.1\r\nHost: %s\r\n%s\r\n", origin, n, target, headers)
	resp, err := http.ReadResponse(r, nil)
	if err != nil {
		return err
	}
	got, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, buf)
	if err == nil && (resp.StatusCode != http.StatusOK || got != int64(n)) {
		err = fmt.Errorf("%s, %d bytes", resp.Status, got)
	}
	return err
}

func checkEcho(conn net.Conn) error {
	b := []byte{'x'}
	if _, err := conn.Write(b); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, b)
	return err
}

// checkReachable INBOUND HOST:PORT succeeds if the server answers within $PROBE_TIMEOUT, or 3 s.
func checkReachable(args []string) error {
	conn, err := dialThrough(args[0], args[1])
	if err != nil {
		return err
	}
	timeout, err := time.ParseDuration(cmp.Or(os.Getenv("PROBE_TIMEOUT"), "3s"))
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(timeout))
	if args[0] == "udp" {
		return checkEcho(conn)
	}
	return fetchPage(conn, bufio.NewReader(conn), nil, args[0], args[1], 2)
}

// loadTime ends a load early on a slow proxy.
const loadTime = 3 * time.Second

// generateLoad KIND INBOUND HOST:PORT COUNT prints a rate: megabytes a second for one "stream"
// of COUNT megabytes, or, 16 at a time, new "connections" or keep-alive "requests" a second.
func generateLoad(args []string) error {
	kind := args[0]
	inbound := args[1]
	target := args[2]
	count, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	workers := 16
	each := count / 16
	size := 1024
	switch kind {
	case "stream":
		workers = 1
		each = 1
		size = count * 1e6
	case "connections":
		size = 1
	}
	var done atomic.Int64
	start := time.Now()
	work := func() (err error) {
		var conn net.Conn
		r := bufio.NewReader(nil)
		used := false
		buf := make([]byte, 256<<10)
		for i := 0; i < each && err == nil && time.Since(start) < loadTime; i++ {
			if conn == nil {
				conn, err = dialThrough(inbound, target)
				if err != nil {
					break
				}
				r.Reset(conn)
				_ = conn.SetDeadline(start.Add(5 * loadTime))
			}
			if err = fetchPage(conn, r, buf, inbound, target, size); err == nil {
				done.Add(1)
			}
			if closed := err != nil && used; closed || kind == "connections" { // some proxies close after each reply
				conn.Close()
				conn = nil
				used = false
				if closed {
					i = i - 1
					err = nil
				}
			} else {
				used = true
			}
		}
		return err
	}
	errs := make([]error, workers)
	var wg sync.WaitGroup
	for i := range workers {
		wg.Go(func() { errs[i] = work() })
	}
	wg.Wait()
	if kind != "stream" {
		count = int(done.Load())
	}
	fmt.Printf("%.0f\n", float64(count)/time.Since(start).Seconds())
	return errors.Join(errs...)
}

// holdConnections INBOUND HOST:PORT COUNT opens connections, prints a line, and keeps them until its input has one.
func holdConnections(args []string) error {
	count, err := strconv.Atoi(args[2])
	conns := make([]net.Conn, count)
	for i := 0; i < count && err == nil; i++ {
		conns[i], err = dialThrough(args[0], args[1])
		if err == nil {
			err = fetchPage(conns[i], bufio.NewReader(conns[i]), make([]byte, 16), args[0], args[1], 1)
		}
	}
	if err == nil {
		fmt.Println()
		_, _ = fmt.Scanln()
	}
	runtime.KeepAlive(conns)
	return err
}
