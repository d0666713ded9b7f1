package egress

import (
	"bytes"
	"crypto/x509"
	"sync"
)

// rootCache holds the certificate pool for the extra root CAs that were last asked for.
type rootCache struct {
	mu       sync.Mutex
	extraPEM []byte
	pool     *x509.CertPool // nil stands for the system's
}

func (c *rootCache) get(host *Host) *x509.CertPool {
	extraPEM, _ := host.ExtraCAs() // a launch reports the error; without them less is trusted
	c.mu.Lock()
	defer c.mu.Unlock()
	if !bytes.Equal(extraPEM, c.extraPEM) {
		c.extraPEM = extraPEM
		c.pool = host.NewCertPool(extraPEM)
	}
	return c.pool
}

// newCertPool returns the system's root CAs with extraPEM added. Without Config.Host it trusts only extraPEM.
func (dialer *Dialer) newCertPool(extraPEM []byte) *x509.CertPool {
	if dialer.config.Host != nil {
		return dialer.config.Host.NewCertPool(extraPEM)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(extraPEM)
	return pool
}
