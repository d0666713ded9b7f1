package cabundle

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/policy/pathutil"
)

// Bundle is the system's CA certificates with further ones.
type Bundle struct {
	PEM string
	// GetJKS returns the same certificates as a Java trust store.
	GetJKS func() (string, error)

	extraPEM    []byte
	systemPath  string
	systemStamp pathutil.FileStamp
}

// lastBundle serves the commands of a session, which mostly have the same certificates.
var lastBundle atomic.Pointer[Bundle]

// LoadBundle returns the system's current bundle followed by extraPEM.
func LoadBundle(extraPEM []byte) *Bundle {
	path := FindSystemBundle()
	last := lastBundle.Load()
	if last != nil && bytes.Equal(last.extraPEM, extraPEM) && last.systemPath == path && !last.systemStamp.IsStale(path) {
		return last
	}
	bundle := &Bundle{extraPEM: extraPEM, systemPath: path, systemStamp: pathutil.ReadFileStamp(path)}
	text := PrependSystemBundle(extraPEM)
	bundle.PEM = string(text)
	bundle.GetJKS = sync.OnceValues(func() (string, error) {
		trustStore, err := EncodeJKS([]byte(bundle.PEM))
		return string(trustStore), err
	})
	lastBundle.Store(bundle)
	return bundle
}
