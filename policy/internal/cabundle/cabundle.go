// Package cabundle reads CA certificates and encodes them as PEM bundles and Java trust stores.
// It returns bytes: the caller decides where a bundle is mounted and which variables point to it.
package cabundle

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	maxBundleBytes = 8 << 20
	pemBlockType   = "CERTIFICATE"
	// jksPassword is the JDK's published default. JKS uses it only for an integrity check.
	jksPassword = "changeit"
)

// Variables are the environment variables from which programs take the path of a CA bundle.
var Variables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE",
}

var systemBundlePaths = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian
	"/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // Alpine and macOS
}

// FindSystemBundle returns the path, free of symlinks, of the system's CA bundle, or "" if the host has none.
func FindSystemBundle() string {
	index := slices.IndexFunc(systemBundlePaths, pathutil.Exists)
	if index < 0 {
		return ""
	}
	return pathutil.Resolve(systemBundlePaths[index]).Path
}

// PrependSystemBundle returns the content of the system's CA bundle followed by extraPEM.
func PrependSystemBundle(extraPEM []byte) []byte {
	systemPEM, _ := pathutil.ReadRegularFile(FindSystemBundle(), maxBundleBytes) // a host may have none
	return slices.Concat(systemPEM, []byte("\n"), extraPEM)
}

// DecodePEM returns the DER encoding of each certificate in text. It drops other blocks, such as private keys.
func DecodePEM(text []byte) [][]byte {
	var certificates [][]byte
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return certificates
		}
		if block.Type == pemBlockType {
			certificates = append(certificates, block.Bytes)
		}
		text = rest
	}
}

// EncodePEM returns one PEM block for each DER-encoded certificate, or nil if there is none.
func EncodePEM(certificates ...[]byte) []byte {
	var text []byte
	for _, der := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: pemBlockType, Bytes: der})...)
	}
	return text
}

// ReadFile returns, as PEM, the certificates in the PEM or DER file at path. A file without one is an error.
func ReadFile(path string) ([]byte, error) {
	content, err := pathutil.ReadRegularFile(path, maxBundleBytes)
	if err != nil {
		return nil, err
	}
	certificates := DecodePEM(textutil.DecodeText(content))
	if len(certificates) > 0 {
		return EncodePEM(certificates...), nil
	}
	if _, err := x509.ParseCertificate(content); err != nil {
		return nil, errors.New(path + " holds no certificate")
	}
	return EncodePEM(content), nil // Windows exports DER
}

// EncodeJKS returns a Java trust store with the certificates in bundlePEM.
// The format is JKS, because a JVM reads its certificates without being given the password.
func EncodeJKS(bundlePEM []byte) ([]byte, error) {
	store := keystore.New()
	for index, der := range DecodePEM(bundlePEM) {
		entry := keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: der}}
		if err := store.SetTrustedCertificateEntry(strconv.Itoa(index), entry); err != nil {
			return nil, fmt.Errorf("add certificate %d to the Java trust store: %w", index, err)
		}
	}
	var encoded bytes.Buffer
	if err := store.Store(&encoded, []byte(jksPassword)); err != nil {
		return nil, fmt.Errorf("encode the Java trust store: %w", err)
	}
	return encoded.Bytes(), nil
}

// NewPool returns the system's root CAs together with those in extraPEM.
// If extraPEM is nil it returns nil, for which crypto/tls uses the system's root CAs.
func NewPool(extraPEM []byte) *x509.CertPool {
	if extraPEM == nil {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(PrependSystemBundle(extraPEM)) // crypto/x509 skips that bundle if SSL_CERT_FILE is set
	return pool
}
