package nssetup

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/vishvananda/netns"
)

// Namespace is the network namespace of the calling process. The zero value has no rules loaded.
//
// It is not safe for concurrent use. Its methods run child processes, so the caller must not reap children meanwhile.
type Namespace struct {
	firewalls map[netip.Addr]*firewall // by Family.Addr
}

// CurrentNamespaceID identifies the network namespace of the calling thread.
func CurrentNamespaceID() (string, error) {
	// netns.Get builds its path from getpid, which in a PID namespace names another process of the host's /proc.
	handle, err := netns.GetFromPath("/proc/thread-self/ns/net")
	if err != nil {
		return "", fmt.Errorf("open the network namespace: %w", err)
	}
	defer handle.Close()
	id := handle.UniqueId()
	if id == "NS(unknown)" { // UniqueId's only way to report a failed fstat
		return "", errors.New("fstat of the network namespace failed")
	}
	return id, nil
}

// verifyIsolation returns an error unless the calling thread is in a network namespace other than supervisorID.
func verifyIsolation(supervisorID string) error {
	currentID, err := CurrentNamespaceID()
	if err != nil {
		return err
	}
	if supervisorID == "" || currentID == supervisorID {
		return fmt.Errorf("%w: current %q, supervisor %q", ErrNotIsolated, currentID, supervisorID)
	}
	return nil
}

// Apply brings the namespace to config. It applies the rules before it adds routes, so no packet leaves unfiltered.
// If slirp4netns is starting, slirpReady is its --ready-fd pipe; otherwise it is nil.
func (n *Namespace) Apply(config Config, slirpReady *os.File) error {
	if err := verifyIsolation(config.SupervisorNamespace); err != nil {
		return err
	}
	if err := n.applyRules(config.Families); err != nil {
		return err
	}
	if config.HasPacketQueue {
		deleteUntranslatedFlows(config.Families)
	}
	if err := addLoopbackRoutes(config); err != nil {
		return err
	}
	if slirpReady == nil {
		return nil
	}
	if length, _ := slirpReady.Read(make([]byte, 1)); length == 0 {
		return ErrSlirp
	}
	return configureTap(config.Families)
}

// applyRules configures the firewalls of families in parallel.
func (n *Namespace) applyRules(families []Family) error {
	if n.firewalls == nil {
		n.firewalls = map[netip.Addr]*firewall{}
	}
	results := make(chan error)
	for _, family := range families {
		if n.firewalls[family.Addr] == nil {
			n.firewalls[family.Addr] = &firewall{}
		}
		familyFirewall := n.firewalls[family.Addr]
		go func() { results <- familyFirewall.apply(family) }()
	}
	var err error
	for range families {
		err = errors.Join(err, <-results)
	}
	return err
}

// ReadFirewallStatus queries iptables for its version and the counters of the loaded rules.
func (n *Namespace) ReadFirewallStatus() (FirewallStatus, error) {
	var status FirewallStatus
	for _, familyFirewall := range n.firewalls {
		err := familyFirewall.addStatus(&status)
		if errors.Is(err, errNoIPTables) {
			return FirewallStatus{}, nil
		}
		if err != nil {
			return FirewallStatus{}, fmt.Errorf("read the iptables counters: %w", err)
		}
	}
	return status, nil
}
