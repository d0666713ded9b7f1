package inject

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/netip"
	"reflect"
	"sync"
	"time"

	"go4.org/netipx"

	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/proxy/internal/boundedmap"
)

// certificateAuthority is the certificate authority of one sandbox. Its key is never written or sent anywhere.
// Each command gets a certificate for that key, constrained to the hosts that are intercepted by then.
type certificateAuthority struct {
	mu     sync.Mutex
	key    *ecdsa.PrivateKey
	name   pkix.Name
	leaves boundedmap.Map[string, *tls.Certificate]
	// lastCertificate was issued for lastConstraints at lastIssueTime.
	lastCertificate []byte
	lastConstraints nameConstraints
	lastIssueTime   time.Time
}

const (
	maxLeaves = 1024
	// reissueInterval keeps the expiry of a command's certificate far ahead.
	reissueInterval = time.Hour
	// maxConstraints keeps the certificate within what TLS libraries accept. With more hosts it has no constraints.
	maxConstraints = 1000
)

func (a *certificateAuthority) newTemplate() *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:               a.name,
		SubjectKeyId:          []byte(a.name.CommonName),
		NotBefore:             now.Add(-time.Hour),
		NotAfter:              now.AddDate(0, 0, 365),
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
}

// nameConstraints are the hosts for which a CA certificate is valid.
type nameConstraints struct {
	names       []string
	prefixes    []netip.Prefix
	isUnbounded bool
}

func (c *nameConstraints) addScopes(scopes []credential.Scope) {
	for _, scope := range scopes {
		if addr := scope.Host.Addr; scope.Host.Name == "" {
			c.prefixes = append(c.prefixes, netip.PrefixFrom(addr, addr.BitLen()))
		} else {
			c.names = append(c.names, scope.Host.Name)
		}
	}
}

func (c *nameConstraints) isEmpty() bool { return !c.isUnbounded && len(c.names)+len(c.prefixes) == 0 }

func (c *nameConstraints) applyTo(template *x509.Certificate) {
	if c.isUnbounded || len(c.names)+len(c.prefixes) > maxConstraints {
		return
	}
	// A kind of name with no entry would be unconstrained, so each starts with an unusable value.
	template.PermittedDNSDomainsCritical = true
	template.PermittedDNSDomains = append([]string{"invalid"}, c.names...)
	for _, prefix := range append([]netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 32)}, c.prefixes...) {
		template.PermittedIPRanges = append(template.PermittedIPRanges, netipx.PrefixIPNet(prefix))
	}
}

// ensureKey needs a.mu.
func (a *certificateAuthority) ensureKey() (err error) {
	if a.key == nil {
		a.name = pkix.Name{CommonName: "sluice run " + rand.Text()[:8]}
		a.key, err = ecdsa.GenerateKey(elliptic.P256(), nil)
	}
	return err
}

func (a *certificateAuthority) issueCACertificate(constraints nameConstraints) (der []byte, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ensureKey(); err != nil {
		return nil, err
	}
	if time.Since(a.lastIssueTime) < reissueInterval && reflect.DeepEqual(constraints, a.lastConstraints) {
		return a.lastCertificate, nil
	}
	t := a.newTemplate()
	constraints.applyTo(t)
	der, err = x509.CreateCertificate(rand.Reader, t, t, &a.key.PublicKey, a.key)
	if err == nil {
		a.lastCertificate = der
		a.lastConstraints = constraints
		a.lastIssueTime = time.Now().Round(0) // the monotonic clock stops while the machine sleeps
	}
	return der, err
}

// IssueLeafCertificate returns a cached or new server certificate for d.
func (a *certificateAuthority) IssueLeafCertificate(d netrule.Destination) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cached := a.leaves.Get(d.Host()); cached != nil {
		return cached, nil
	}
	if err := a.ensureKey(); err != nil { // a rule may have been added since the command started
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	if err != nil {
		return nil, err
	}
	signer := a.newTemplate()
	t := &x509.Certificate{
		Subject: pkix.Name{
			Organization: []string{"sluice"},
		},
		NotBefore:             signer.NotBefore,
		NotAfter:              signer.NotAfter,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	t.DNSNames = []string{d.Name}
	if d.Name == "" {
		t.DNSNames = nil
		t.IPAddresses = []net.IP{d.Addr.AsSlice()}
	}
	der, err := x509.CreateCertificate(rand.Reader, t, signer, &key.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	a.leaves.Put(d.Host(), leaf, maxLeaves)
	return leaf, nil
}
