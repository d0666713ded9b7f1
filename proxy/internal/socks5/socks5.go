// Package socks5 implements the server side of the SOCKS5 handshake.
package socks5

import (
	"encoding/binary"
	"io"
	"net/netip"
	"slices"

	"github.com/sluice/sluice/policy/netrule"
)

// RFC 1928 and RFC 1929.
const (
	socksVersion     = 5
	socksAuthVersion = 1

	socksNoAuth       = 0
	socksPassword     = 2
	socksNoAcceptable = 0xff

	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4
)

// Reply is the status code of a response.
type Reply byte

// The reply codes.
const (
	ReplyOK          Reply = 0
	ReplyFailed      Reply = 1
	ReplyDenied      Reply = 2
	ReplyUnreachable Reply = 4
	ReplyRefused     Reply = 5
	ReplyTimedOut    Reply = 6
	ReplyBadCommand  Reply = 7
	ReplyBadAddress  Reply = 8
)

// socksReader reads fields until the first error, and zeros after it. It reads no
// further than it is asked, so what the client sent early stays for the tunnel.
type socksReader struct {
	r   io.Reader
	err error
}

func (r *socksReader) readBytes(n int) []byte {
	b := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r.r, b)
	}
	return b
}

func (r *socksReader) readByte() byte             { return r.readBytes(1)[0] }
func (r *socksReader) readLengthPrefixed() []byte { return r.readBytes(int(r.readByte())) }

func negotiateAuth(c io.ReadWriter, allowAnonymous bool, isAuthorized func(login string) bool) bool {
	r := socksReader{r: c}
	r.readByte()
	methods := r.readLengthPrefixed()
	method := byte(socksNoAcceptable)
	if allowAnonymous && slices.Contains(methods, socksNoAuth) {
		method = socksNoAuth
	} else if slices.Contains(methods, socksPassword) {
		method = socksPassword
	}
	if _, err := c.Write([]byte{socksVersion, method}); err != nil || method != socksPassword {
		return err == nil && method == socksNoAuth
	}
	r.readByte()
	user := r.readLengthPrefixed()
	ok := isAuthorized(string(user)+":"+string(r.readLengthPrefixed())) && r.err == nil
	status := byte(1)
	if ok {
		status = 0
	}
	_, _ = c.Write([]byte{socksAuthVersion, status})
	return ok
}

func readRequest(from io.Reader) (netrule.Destination, Reply) {
	r := socksReader{r: from}
	head := r.readBytes(4)
	var host string
	switch head[3] {
	case socksIPv4:
		host = netip.AddrFrom4([4]byte(r.readBytes(4))).String()
	case socksIPv6:
		host = netip.AddrFrom16([16]byte(r.readBytes(16))).String()
	case socksName:
		host = string(r.readLengthPrefixed())
	}
	d, err := netrule.NewDestination(netrule.TCP, host, binary.BigEndian.Uint16(r.readBytes(2)))
	switch {
	case r.err != nil || head[0] != socksVersion:
		return d, ReplyFailed
	case head[1] != socksConnect:
		return d, ReplyBadCommand
	case err != nil || d.Port == 0:
		return d, ReplyBadAddress
	}
	return d, ReplyOK
}

// Handshake authenticates a client and reads its CONNECT request. If ok is false it has sent the error reply;
// otherwise the caller must call WriteReply. isAuthorized receives "user:password".
func Handshake(
	c io.ReadWriter,
	allowAnonymous bool,
	isAuthorized func(login string) bool,
) (d netrule.Destination, ok bool) {
	if !negotiateAuth(c, allowAnonymous, isAuthorized) {
		return d, false
	}
	d, code := readRequest(c)
	if code != ReplyOK {
		WriteReply(c, code)
	}
	return d, code == ReplyOK
}

// WriteReply sends the response to a request. A write error surfaces at the next use of w.
func WriteReply(w io.Writer, code Reply) {
	_, _ = w.Write([]byte{socksVersion, byte(code), 0, socksIPv4, 0, 0, 0, 0, 0, 0})
}

// IsGreeting reports whether firstByte starts a SOCKS5 handshake.
func IsGreeting(firstByte byte) bool { return firstByte == socksVersion }
