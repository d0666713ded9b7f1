package cabundle_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/sluice/sluice/policy/internal/cabundle"
)

// createCertificate returns a self-signed CA certificate in DER, with a key that is derived from seed.
func createCertificate(t *testing.T, seed byte) []byte {
	t.Helper()
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(int64(seed)),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return der
}

func TestReadFileReturnsOnlyCertificates(t *testing.T) {
	der := createCertificate(t, 1)
	certificatePEM := cabundle.EncodePEM(der)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")})
	for name, test := range map[string]struct{ content, expected []byte }{
		"PEM":             {certificatePEM, certificatePEM},
		"DER":             {der, certificatePEM},
		"byte order mark": {slices.Concat([]byte("\ufeff"), certificatePEM), certificatePEM},
		"PEM with a key":  {slices.Concat(keyPEM, certificatePEM), certificatePEM},
		"only a key":      {keyPEM, nil},
		"empty":           {nil, nil},
	} {
		path := filepath.Join(t.TempDir(), "ca")
		if err := os.WriteFile(path, test.content, 0o600); err != nil {
			t.Fatal(err)
		}
		actual, err := cabundle.ReadFile(path)
		if !bytes.Equal(actual, test.expected) || (err != nil) != (test.expected == nil) {
			t.Errorf("%s: ReadFile = %q, %v; expected %q", name, actual, err, test.expected)
		}
	}
}

func TestEncodeJKSStoresEveryCertificate(t *testing.T) {
	certificates := [][]byte{createCertificate(t, 1), createCertificate(t, 2)}
	encoded, err := cabundle.EncodeJKS(cabundle.EncodePEM(certificates...))
	if err != nil {
		t.Fatal(err)
	}
	store := keystore.New()
	if err := store.Load(bytes.NewReader(encoded), []byte("changeit")); err != nil {
		t.Fatal(err)
	}
	for index, alias := range []string{"0", "1"} {
		entry, err := store.GetTrustedCertificateEntry(alias)
		if err != nil || !bytes.Equal(entry.Certificate.Content, certificates[index]) {
			t.Errorf("entry %s: error %v, expected certificate %d", alias, err, index)
		}
	}
}

func TestNewPoolTrustsOnlyGivenExtraCAs(t *testing.T) {
	if pool := cabundle.NewPool(nil); pool != nil {
		t.Error("NewPool(nil) returned a pool, expected nil")
	}
	pool := cabundle.NewPool(cabundle.EncodePEM(createCertificate(t, 1)))
	for seed, expected := range map[byte]bool{1: true, 2: false} {
		certificate, err := x509.ParseCertificate(createCertificate(t, seed))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := certificate.Verify(x509.VerifyOptions{Roots: pool}); (err == nil) != expected {
			t.Errorf("certificate %d: error %v, expected trusted=%t", seed, err, expected)
		}
	}
}
