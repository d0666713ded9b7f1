package inspect

import (
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/crypto/cryptobyte"
)

// Constants of RFC 8446 and RFC 6066. crypto/tls cannot read the server name for us: it rejects one that ends in a dot.
const (
	recordHeaderBytes    = 5
	recordTypeHandshake  = 22
	handshakeHeaderBytes = 4
	typeClientHello      = 1
	versionAndRandom     = 2 + 32
	extensionServerName  = 0
	nameTypeHost         = 0
)

var errMalformedHello = errors.New("malformed ClientHello")

// readClientHello returns the body of the first handshake message, which may span records.
func readClientHello(reader io.Reader) ([]byte, error) {
	var message []byte
	for {
		if len(message) >= handshakeHeaderBytes {
			if message[0] != typeClientHello {
				return nil, errMalformedHello
			}
			if length := int(binary.BigEndian.Uint32(message) & 0xffffff); len(message)-handshakeHeaderBytes >= length {
				return message[handshakeHeaderBytes:][:length], nil
			}
		}
		var header [recordHeaderBytes]byte
		if _, err := io.ReadFull(reader, header[:]); err != nil {
			return nil, err
		}
		fragment := make([]byte, binary.BigEndian.Uint16(header[3:]))
		if header[0] != recordTypeHandshake || len(fragment) == 0 {
			return nil, errMalformedHello
		}
		if _, err := io.ReadFull(reader, fragment); err != nil {
			return nil, err
		}
		message = append(message, fragment...)
	}
}

// parseServerName returns the host name in the body of a ClientHello, or "". A second name is an error,
// because servers differ in which they use.
func parseServerName(hello cryptobyte.String) (string, error) {
	var sessionID, cipherSuites, compressionMethods, extensions cryptobyte.String
	isValid := hello.Skip(versionAndRandom) && hello.ReadUint8LengthPrefixed(&sessionID) &&
		hello.ReadUint16LengthPrefixed(&cipherSuites) && hello.ReadUint8LengthPrefixed(&compressionMethods) &&
		(hello.Empty() || hello.ReadUint16LengthPrefixed(&extensions)) && hello.Empty()
	var name cryptobyte.String
	for isValid && !extensions.Empty() {
		var extensionType uint16
		var data, names cryptobyte.String
		isValid = extensions.ReadUint16(&extensionType) && extensions.ReadUint16LengthPrefixed(&data)
		if isValid && extensionType == extensionServerName {
			var nameType uint8
			isValid = name.Empty() && data.ReadUint16LengthPrefixed(&names) && data.Empty() &&
				names.ReadUint8(&nameType) && nameType == nameTypeHost &&
				names.ReadUint16LengthPrefixed(&name) && !name.Empty() && names.Empty()
		}
	}
	if !isValid {
		return "", errMalformedHello
	}
	return string(name), nil
}
