package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

// runSoakTest HOST:PORT OPEN SHORT holds OPEN connections at once and then makes SHORT more, 16 at a
// time, through each inbound in turn. On each, the lab's server must echo different bytes unchanged.
func runSoakTest(args []string) error {
	target := args[0]
	open, openErr := strconv.Atoi(args[1])
	short, err := strconv.Atoi(args[2])
	if err = errors.Join(err, openErr); err != nil {
		return err
	}
	inbounds := []string{"connect", "socks", "direct"}
	connect := func(i int) (net.Conn, error) { return dialThrough(inbounds[i%len(inbounds)], target) }
	conns := make([]net.Conn, open)
	if err := runParallel(open, 16, func(i int) (err error) {
		conns[i], err = connect(i)
		return err
	}); err != nil {
		return err
	}
	if err := runParallel(open, open, func(i int) error { return echoSeeded(conns[i], target, i, 128<<10) }); err != nil {
		return err
	}
	return runParallel(short, 16, func(i int) error {
		conn, err := connect(i)
		if err != nil {
			return err
		}
		return echoSeeded(conn, target, i, 4<<10)
	})
}

// runParallel calls do for each number below n, from that many workers, and stops at an error.
func runParallel(n, workers int, do func(int) error) error {
	var next atomic.Int64
	errs := make([]error, workers)
	var all sync.WaitGroup
	for w := range workers {
		all.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					errs[w] = fmt.Errorf("connection %d: %w", i, err)
					next.Store(int64(n))
				}
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

func echoSeeded(conn net.Conn, target string, seed, limit int) error {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	random := rand.NewChaCha8(sha256.Sum256([]byte(strconv.Itoa(seed))))
	sent := make([]byte, 1+rand.New(random).IntN(limit))
	_, _ = random.Read(sent)
	if _, err := fmt.Fprintf(
		conn,
		"POST /echo HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s",
		target,
		len(sent),
		sent,
	); err != nil {
		return err
	}
	in := bufio.NewReader(conn)
	got := sha256.New()
	resp, err := http.ReadResponse(in, nil)
	if err == nil {
		_, err = io.Copy(got, resp.Body)
	}
	if expected := sha256.Sum256(sent); err == nil && !bytes.Equal(got.Sum(nil), expected[:]) {
		return errors.New("the echo differs")
	}
	if err == nil { // the side that closes first holds its port for a minute, so let that be the server
		_, err = io.Copy(io.Discard, in)
	}
	return err
}

// floodProxy KIND COUNT opens that many "connections" to the proxy, or sends that many "queries" for names under the domain that follows.
func floodProxy(args []string) error {
	count, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	if args[0] == "connections" {
		conns := make([]net.Conn, count)
		for i := range conns {
			conns[i], _ = net.Dial("tcp", via.Host) // those past the limit are reset
		}
		if last := conns[count-1]; last != nil {
			_ = last.SetDeadline(time.Now().Add(10 * time.Second))
			_, _ = last.Read(make([]byte, 1))
		}
		runtime.KeepAlive(conns)
		return nil
	}
	conn, err := net.Dial("udp", "203.0.113.99:53")
	for i := 0; i < count && err == nil; i++ {
		var query []byte
		query, err = new(dns.Msg).SetQuestion(fmt.Sprintf("n%d.%s.", i, args[2]), dns.TypeA).Pack()
		if err == nil {
			_, err = conn.Write(query)
		}
		if i%16 == 0 {
			time.Sleep(time.Millisecond) // or the kernel drops most of them
		}
	}
	return err
}
