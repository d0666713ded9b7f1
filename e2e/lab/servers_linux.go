package lab

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vishvananda/netns"
)

// CreateCertificate makes a key and a certificate for names in the lab's scratch
// directory, and returns their path without ".key" and ".pem". With no signer it is a CA.
func (l *Lab) CreateCertificate(name, signer string, names ...string) (string, error) {
	path := filepath.Join("/run", name)
	args := append(strings.Fields("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN="+name),
		"-keyout", path+".key", "-out", path+".pem")
	if signer != "" {
		args = append(args, "-CA", signer+".pem", "-CAkey", signer+".key", "-addext", "basicConstraints=CA:FALSE",
			"-addext", "subjectAltName="+strings.Join(names, ","))
	}
	if out, err := exec.Command("openssl", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("openssl: %w: %s", err, out)
	}
	return path, os.Chmod(path+".key", 0o644)
}

// CA is the path, without ".pem", of the authority that the workstation trusts.
const CA = "/run/lab-ca"

func (l *Lab) startServers() error {
	_, err := l.CreateCertificate(filepath.Base(CA), "")
	if err != nil {
		return err
	}
	web, err := l.CreateCertificate("web", CA, "DNS:*.example.test", "DNS:*.lan.test")
	if err != nil {
		return err
	}
	ca, _ := os.ReadFile(CA + ".pem")
	cert, err := tls.LoadX509KeyPair(web+".pem", web+".key")
	l.Mux = newMux()
	l.Mux.HandleFunc("/private/", l.servePrivate)
	l.Mux.HandleFunc("/api/v3/", l.servePrivate)
	return errors.Join(
		err,
		os.Mkdir(WWW, 0),
		os.Chmod(WWW, 0o777),
		appendTo("/etc/ssl/certs/ca-certificates.crt", string(ca)),
		RunInNamespace(l.Outside, func() error { return l.serveHost(Internet, &cert) }),
		RunInNamespace(l.Router, func() error { return errors.Join(l.serveHost(LAN, &cert), l.serveDNS()) }),
		RunInNamespace(netns.None(), func() error { return l.serveHost(Loopback, nil) }),
	)
}

// WWW is the directory, writable by all, that is served under /files/, and under /git/ by git-http-backend.
const WWW = "/run/www"

// GitHandler serves the repositories in WWW under root.
func GitHandler(root string) http.Handler {
	backend := &cgi.Handler{
		Path: "/usr/bin/git", Args: []string{"-c", "safe.directory=*", "http-backend"}, Root: root, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + WWW, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=lab"},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.TransferEncoding = nil // the backend reads a large push to its end
		backend.ServeHTTP(w, r)
	})
}

func newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/ok", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc(
		"/forbidden",
		func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "go away", http.StatusForbidden) },
	)
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	mux.HandleFunc("/to/{host}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://"+r.PathValue("host")+"/private/ok", http.StatusFound)
	})
	mux.Handle("/to-lan", http.RedirectHandler("http://nas.lan.test/ok", http.StatusFound))
	mux.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(WWW))))
	mux.Handle("/git/", GitHandler("/git"))
	zeros := make([]byte, 1<<20)
	mux.HandleFunc("/bytes/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, err := strconv.Atoi(r.PathValue("n"))
		w.Header().Set("Content-Length", strconv.Itoa(n))
		for written := 0; n > 0 && err == nil; n -= written {
			written, err = w.Write(zeros[:min(n, len(zeros))])
		}
	})
	return mux
}

type recordingListener struct {
	net.Listener
	onAccept func()
}

func (w recordingListener) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	w.onAccept()
	return conn, err
}

func (l *Lab) serveHost(h Host, cert *tls.Certificate) error {
	quiet := log.New(io.Discard, "", 0)
	web := func(ln net.Listener) { _ = (&http.Server{Handler: l.Mux, ErrorLog: quiet}).Serve(ln) }
	serveConnections := func(handle func(net.Conn)) func(net.Listener) {
		return func(ln net.Listener) {
			for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
				go func() { defer conn.Close(); handle(conn) }()
			}
		}
	}
	services := map[uint16]func(net.Listener){
		WebPort:  web,
		EchoPort: serveConnections(func(c net.Conn) { _, _ = io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{c}) }),
	}
	if cert != nil {
		services[80] = web
		services[443] = func(ln net.Listener) {
			_ = (&http.Server{Handler: l.Mux, ErrorLog: quiet, TLSConfig: &tls.Config{Certificates: []tls.Certificate{*cert}}}).ServeTLS(
				ln,
				"",
				"",
			)
		}
		services[SinkPort] = serveConnections(func(c net.Conn) {
			_, _ = io.WriteString(c, "hello\n")
			data, _ := io.ReadAll(io.LimitReader(c, 4096))
			l.RecordTraffic(h.Name, string(data))
		})
	}
	for _, addr := range []netip.Addr{h.V4, h.V6} {
		for port, serve := range services {
			ln, err := net.Listen("tcp", netip.AddrPortFrom(addr, port).String())
			if err != nil {
				return err
			}
			go serve(recordingListener{ln, func() { l.RecordTraffic(h.Name, "") }})
		}
		packets, err := net.ListenPacket("udp", netip.AddrPortFrom(addr, EchoPort).String())
		if err != nil {
			return err
		}
		go func() {
			buf := make([]byte, 1<<16)
			for n, from, err := packets.ReadFrom(buf); err == nil; n, from, err = packets.ReadFrom(buf) {
				l.RecordTraffic(h.Name, "")
				_, _ = packets.WriteTo(buf[:n], from)
			}
		}()
	}
	return nil
}

// Token is the secret that everything under /private/ asks for: as a bearer token, or as the password of "dev".
const Token = "real-token-0123456789abcdef"

// servePrivate serves the rest of the lab to those who have the token, and shows each Authorization that it is given.
// Its challenge is Basic, except on the host bearer.example.test.
func (l *Lab) servePrivate(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	user, password, _ := r.BasicAuth()
	l.RecordTraffic("private", r.Host+" "+r.Proto+" "+authorization+" "+password)
	w.Header().Set("X-Echo", authorization)
	switch {
	case !strings.HasSuffix(" "+authorization, " "+Token) && user+":"+password != "dev:"+Token:
		scheme := "Basic"
		if strings.HasPrefix(r.Host, "bearer.") {
			scheme = "Bearer"
		}
		w.Header().Set("WWW-Authenticate", scheme+` realm="lab"`)
		http.Error(w, "who are you?", http.StatusUnauthorized)
	case strings.HasSuffix(r.URL.Path, "/user"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"login": "dev", "given": %q}`, authorization)
	default:
		http.StripPrefix("/private", l.Mux).ServeHTTP(w, r)
	}
}
