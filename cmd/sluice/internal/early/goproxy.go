package early

import _ "unsafe" // for go:linkname

// goproxy's init function parses and validates its built-in RSA authority, which takes a millisecond of every start.
// sluice never uses that authority, so it is replaced beforehand by one that is quick to parse. This package is
// initialized first because goproxy must wait for net/http; in the other order, only the time would be lost.

//go:linkname goproxyCertificate github.com/elazarl/goproxy.CA_CERT
var goproxyCertificate []byte

//go:linkname goproxyKey github.com/elazarl/goproxy.CA_KEY
var goproxyKey []byte

func init() {
	goproxyCertificate = []byte(unusableCertificate)
	goproxyKey = []byte(unusableKey)
}

// The certificate is no authority, and expired in 1970. Its key is the number 1.
const unusableCertificate = `-----BEGIN CERTIFICATE-----
MIHsMIGToAMCAQICAQEwCgYIKoZIzj0EAwIwADAeFw03MDAxMDEwMDAwMDBaFw03
MDAxMDEwMDAwMDFaMAAwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAARrF9Hy4SxC
R/i85uVjpEDydwN9gS3rM6D0oTlF2JjClk/jQuL+Gn+bjufrSnwPnhYrzjNXazFe
zsu2QGg3v1H1MAoGCCqGSM49BAMCA0gAMEUCIQD3bb3wpL9LZF41s4vgEevYvRzX
mro/TU2/h0UXqQPKOgIgUC+QxlUYJJz5FY1itrCy0VBA8+xrcuYWpnyxUrfMUU4=
-----END CERTIFICATE-----
`

const unusableKey = `-----BEGIN EC PRIVATE KEY-----
MHcCAQEEIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABoAoGCCqGSM49
AwEHoUQDQgAEaxfR8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpZP40Li/hp/
m47n60p8D54WK84zV2sxXs7LtkBoN79R9Q==
-----END EC PRIVATE KEY-----
`
