package hostnet

import (
	"sync"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// maxReadAttempts bounds how often one call reads a network configuration that changes while it is read.
const maxReadAttempts = 3

// Monitor tracks the host's addresses, routes and resolv.conf. It starts no goroutine, and makes no
// system call before the first [Monitor.Current]. The zero value is ready for use.
type Monitor struct {
	mu           sync.Mutex
	subscription *changeSubscription // nil if there is none, in which case every call reads the configuration
	closed       bool
	config       netrule.HostNetwork
	valid        bool
	resolvConf   pathutil.FileStamp
}

// Current returns the host's network configuration, with every change that was complete before the call.
func (m *Monitor) Current() (netrule.HostNetwork, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.subscription == nil {
		m.valid = false
		if !m.closed {
			m.subscription = subscribeToChanges()
		}
	}
	if m.valid && !m.subscription.drain() && !m.resolvConf.IsStale(resolvConfPath) {
		return m.config, nil
	}
	m.valid = false
	for range maxReadAttempts {
		m.resolvConf = pathutil.ReadFileStamp(resolvConfPath)
		config, err := Read()
		if err != nil {
			return netrule.HostNetwork{}, err
		}
		m.config = config
		m.valid = m.subscription == nil || !m.subscription.drain()
		if m.valid {
			break
		}
	}
	return m.config, nil
}

// Close releases the subscription.
func (m *Monitor) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.subscription != nil {
		m.subscription.close()
		m.subscription = nil
	}
}
