package netrule

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

type mapEnvironment struct {
	testEnvironment
	variables map[string]string
}

func (e mapEnvironment) Getenv(name string) string { return e.variables[name] }

// runCurl runs curl with only variables in its environment, and returns the upstream that they select in sluice.
func runCurl(t *testing.T, variables map[string]string, args ...string) (upstream *Upstream, output string) {
	t.Helper()
	cmd := exec.Command("curl", append([]string{"-q", "-sg", "--max-time", "20"}, args...)...)
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdout, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	values := newConfig(parseEntries("", settings.FromUser)).Settings
	upstream, err = NewUpstream(values, mapEnvironment{variables: variables}, "/project")
	if err != nil {
		t.Fatal(err)
	}
	return upstream, string(stdout)
}

func TestNoProxyMatchesCurl(t *testing.T) {
	// The server is both the proxy and, by --connect-to, every origin.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodConnect || req.URL.IsAbs() {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	hosts := strings.Fields(`example.test web.example.test WEB.Example.Test. a.web.example.test notexample.test intranet
		192.0.2.1 192.0.2.130 198.51.100.1 [2001:db8::1]`)
	args := []string{"--connect-to", "::" + server.Listener.Addr().String(), "-w", "%{http_code} "}
	for _, host := range hosts {
		args = append(args, "http://"+host+"/")
	}
	// IPv6 prefixes and space separators depend on curl's version, and are in TestMatchNoProxy.
	entries := strings.Fields(`* *. .* . .. *.example.test example.test .example.test example.test. .example.test.
		..example.test EXAMPLE.test ample.test test web.example.test example.test:80 http://example.test intranet
		<local> 192.0.2.1 192.0.2.1:80 192.0.2.1. .192.0.2.1 2.1 192.0.2.* 192.0.2.0/24 192.0.2.129/25 192.0.2.1/32
		192.0.2.0/024 192.0.2.1/33 0.0.0.0/0 192.0.2.1/0 192.0.2/24 2001:db8::1 [2001:db8::1] ::ffff:192.0.2.1`)
	lists := append([]string{"*,intranet"}, entries...)
	separators := []string{",", ", ", " ,\t", ",,"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		list := entries[random.IntN(len(entries))]
		for range 1 + random.IntN(3) {
			list += separators[random.IntN(len(separators))] + entries[random.IntN(len(entries))]
		}
		lists = append(lists, list)
	}
	for _, list := range lists {
		upstream, output := runCurl(t, map[string]string{"http_proxy": server.URL, "no_proxy": list}, args...)
		statuses := strings.Fields(output)
		if len(statuses) != len(hosts) {
			t.Fatalf("no_proxy=%q: curl printed %q, expected %d statuses", list, output, len(hosts))
		}
		for index, host := range hosts {
			expected := statuses[index] == "200"
			if actual := upstream.IsExempt(newTCPDestination(t, host+":80", "")); actual != expected {
				t.Errorf("no_proxy=%q: IsExempt(%s) = %t, expected %t", list, host, actual, expected)
			}
		}
	}
}

func TestMatchNoProxy(t *testing.T) {
	for list, expected := range map[string]bool{
		"2001:DB8:0::1": true, "2001:db8::/33": true, "2001:db8:8000::/33": false, "::/0": false,
		"2001:db8::/129": false, "2001:db8::1/x": false, "a.test 2001:db8::1": true,
	} {
		if actual := matchNoProxy(list, newTCPDestination(t, "[2001:db8::1]:80", "")); actual != expected {
			t.Errorf("matchNoProxy(%q) = %t, expected %t", list, actual, expected)
		}
	}
}

// readHandshake returns the protocol and the credentials that a client sends to a proxy.
func readHandshake(conn net.Conn) (Scheme, Login) {
	reader := bufio.NewReader(conn)
	first, _ := reader.Peek(1)
	switch string(first) {
	case "\x16":
		return SchemeHTTPS, Login{}
	case "\x05":
		return SchemeSOCKS5, Login{}
	case "\x04":
		var header [8]byte
		_, _ = io.ReadFull(reader, header[:])
		user, _ := reader.ReadString(0)
		login := Login{User: strings.TrimSuffix(user, "\x00")}
		if header[4] == 0 {
			return SchemeSOCKS4A, login
		}
		return SchemeSOCKS4, login
	}
	req, err := http.ReadRequest(reader)
	if err != nil {
		return SchemeInvalid, Login{}
	}
	req.Header.Set("Authorization", req.Header.Get("Proxy-Authorization"))
	user, password, _ := req.BasicAuth()
	return SchemeHTTP, Login{User: user, Password: password}
}

func TestProxyVariableMatchesCurl(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	formatHandshake := func(scheme Scheme, login Login) string {
		return fmt.Sprintf("%s user %q password %q", scheme, login.User, login.Password)
	}
	handshakes := make(chan string, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handshakes <- formatHandshake(readHandshake(conn))
			conn.Close()
		}
	}()
	address := listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	for template := range strings.FieldsSeq(`ADDR http://ADDR HTTP://ADDR/ http:/ADDR http:///ADDR https://ADDR
		socks://ADDR socks4://me@ADDR SOCKS4A://ADDR socks5://ADDR socks5h://ADDR http://ADDR/a@b http://ADDR/%zz
		http://ADDR?x http://ADDR#x CORP\me:pw@ADDR http://CORP%5Cme:p%40%2f@ADDR http://me:100%@ADDR http://me@ADDR
		http://me:a:b@ADDR http://@ADDR http://me:p^{|}"<é@ADDR 127.1:PORT 0x7f.1:PORT 0177.0.0.1:PORT 2130706433:PORT
		127.0.0.1:0PORT ftp://ADDR socks6://ADDR //ADDR http://me:p#w@ADDR http://me:p/w@ADDR http://ADDRx http://`) {
		text := strings.NewReplacer("ADDR", address, "PORT", port).Replace(template)
		upstream, _ := runCurl(t, map[string]string{"all_proxy": text}, "http://localhost:"+port)
		expected := formatHandshake(SchemeInvalid, Login{})
		if len(handshakes) > 0 {
			expected = <-handshakes
		}
		hop := upstream.Plain
		actual := formatHandshake(hop.Scheme, upstream.Login(hop))
		if actual != expected || (hop.Scheme != SchemeInvalid && hop.At.String() != address) {
			t.Errorf("all_proxy=%s: %s at %s, expected %s", text, actual, hop.At, expected)
		}
	}
}
