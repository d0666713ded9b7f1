//go:build unix

package sessiond

import (
	"context"
	"time"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/netns/nssetup"
	"github.com/sluice/sluice/policy/hostenv"
)

// firewallQueryTimeout bounds the daemon's wait for iptables.
const firewallQueryTimeout = 2 * time.Second

// ListWithFirewalls is [List] with Status.Firewall set for each session that can report it.
// That is not part of the greeting, because it would run iptables for every command.
func ListWithFirewalls(host *hostenv.Host) []Status {
	statuses := List(host)
	for index := range statuses {
		statuses[index].Firewall = requestFirewallStatus(host, statuses[index].Name)
	}
	return statuses
}

// requestFirewallStatus returns nil after any error: the session may have ended since it was listed.
func requestFirewallStatus(host *hostenv.Host, name string) *nssetup.FirewallStatus {
	conn, status, err := dialSession(host, name)
	if err != nil {
		return nil
	}
	defer conn.Close()
	if status.ProtocolVersion != protocolVersion || conn.Send(request{Op: opReadFirewall}) != nil {
		return nil
	}
	final, err := receiveFinalReply(conn, launcher.Config{})
	if err != nil {
		return nil
	}
	return final.Status.Firewall
}

// readFirewallStatus returns nil if no rules are loaded.
func (s *server) readFirewallStatus() (*nssetup.FirewallStatus, error) {
	var status nssetup.FirewallStatus
	result := make(chan error, 1)
	go func() {
		var err error
		status, err = s.session.FirewallStatus()
		result <- err
	}()
	select {
	case <-time.After(firewallQueryTimeout):
		return nil, context.DeadlineExceeded
	case err := <-result:
		if err != nil || status.Version == "" {
			return nil, err
		}
		return &status, nil
	}
}
