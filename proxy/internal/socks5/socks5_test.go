package socks5

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func FuzzSOCKSRequest(f *testing.F) {
	f.Add([]byte("\x05\x01\x00\x03\x06a.test\x00\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, code := readRequest(
			bytes.NewReader(data),
		); code == ReplyOK &&
			(d.Port == 0 || (d.Name == "") != d.Addr.IsValid()) {
			t.Errorf("accepted %+v", d)
		}
	})
}

func TestHandshake(t *testing.T) {
	const request = "\x05\x01\x00\x03\x06a.test\x00\x50"
	tests := []struct {
		name, input, expectedOutput string
		allowAnonymous, expectedOK  bool
	}{
		{"anonymous", "\x05\x01\x00" + request, "\x05\x00", true, true},
		{"password required", "\x05\x01\x00" + request, "\x05\xff", false, false},
		{"correct password", "\x05\x01\x02\x01\x01u\x01p" + request, "\x05\x02\x01\x00", false, true},
		{"wrong password", "\x05\x01\x02\x01\x01u\x01x" + request, "\x05\x02\x01\x01", false, false},
		{"BIND", "\x05\x01\x00\x05\x02" + request[2:], "\x05\x00\x05\x07\x00\x01\x00\x00\x00\x00\x00\x00", true, false},
	}
	for _, test := range tests {
		var output bytes.Buffer
		conn := struct {
			io.Reader
			io.Writer
		}{strings.NewReader(test.input), &output}
		d, ok := Handshake(conn, test.allowAnonymous, func(login string) bool { return login == "u:p" })
		if ok != test.expectedOK || output.String() != test.expectedOutput {
			t.Errorf("%s: %t, %q; expected %t, %q", test.name, ok, &output, test.expectedOK, test.expectedOutput)
		}
		if ok && d.String() != "a.test:80" {
			t.Errorf("%s: destination = %s, expected a.test:80", test.name, d)
		}
	}
}
