package upstream

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/relay"
)

const (
	socks4Version     = 4
	socks4Connect     = 1
	socks4Granted     = 90
	socks4Rejected    = 91
	socks4ReplyLength = 8
)

// encodeSOCKS4Request returns a CONNECT request. SOCKS4 carries only an IPv4 address, so any other destination
// uses the SOCKS4a form: the address 0.0.0.1, and the host after the user ID.
func encodeSOCKS4Request(scheme netrule.Scheme, user string, to netrule.Destination) []byte {
	header := binary.BigEndian.AppendUint16([]byte{socks4Version, socks4Connect}, to.Port)
	if to.Addr.Is4() && (scheme == netrule.SchemeSOCKS4 || to.Name == "") {
		return append(append(header, to.Addr.AsSlice()...), user+"\x00"...)
	}
	return append(append(header, 0, 0, 0, 1), user+"\x00"+to.Host()+"\x00"...)
}

// dialSOCKS4 connects through a SOCKS4 or SOCKS4a proxy. The protocol has a user ID and no password.
func (c *Client) dialSOCKS4(
	ctx context.Context,
	hop netrule.Hop,
	user string,
	to netrule.Destination,
) (*relay.Conn, error) {
	if strings.Contains(user, "\x00") {
		return nil, newError(hop, "cannot take a user name that contains a NUL byte")
	}
	conn, err := c.dialProxy(ctx, hop)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, conn.Discard)()
	var reply [socks4ReplyLength]byte
	_, err = conn.Write(encodeSOCKS4Request(hop.Scheme, user, to))
	if err == nil {
		_, err = io.ReadFull(conn, reply[:])
	}
	if err == nil {
		err = checkSOCKS4Reply(hop, reply)
	} else if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		conn.Discard()
		return nil, asError(hop, err)
	}
	return conn, conn.SetDeadline(time.Time{})
}

func checkSOCKS4Reply(hop netrule.Hop, reply [socks4ReplyLength]byte) error {
	version := reply[0]
	status := reply[1]
	switch {
	case version != 0:
		return newError(hop, "sent reply version %d, expected 0 for SOCKS4", version)
	case status == socks4Granted:
		return nil
	}
	// The other statuses, 92 and 93, reject the user ID.
	return &Error{Hop: hop, Answered: status == socks4Rejected, Err: fmt.Errorf("refused it (SOCKS4 status %d)", status)}
}
