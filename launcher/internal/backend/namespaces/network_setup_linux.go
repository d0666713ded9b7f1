package namespaces

import (
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/netrule"
)

// firewallSyncInterval is the polling period for applying changed settings to iptables.
// UDP and ICMP bypass the proxy, so no request triggers a reload.
const firewallSyncInterval = 250 * time.Millisecond

// setupState is a state of [networkSetup]. No datagram leaves the sandbox in any state but setupActive.
//
//	setupPending --activate--> setupActive --syncRules fails--> setupDegraded
//	setupPending --activate fails--> setupFailed
//	any state --close--> setupClosed
type setupState int

const (
	setupPending  setupState = iota // no helper has run; only the proxy socket is reachable
	setupActive                     // the firewall is loaded, and follows the settings
	setupFailed                     // the first load failed; activate keeps returning its error
	setupDegraded                   // an update failed; commands still start
	setupClosed
)

// networkSetup is the state machine that loads a sandbox's firewall and keeps it synchronized with the settings.
type networkSetup struct {
	getRules func() *netrule.RuleSet
	// applyRules runs iptables and slirp4netns. If it fails, it stops slirp4netns.
	applyRules func(*netrule.RuleSet) error
	// onSyncError receives the error of a failed update.
	onSyncError func(error)
	// scheduleSync arranges one later call of its argument.
	scheduleSync func(func())
	helperRecord helperRecord

	mu           sync.Mutex
	state        setupState
	activateErr  error
	appliedRules *netrule.RuleSet
}

// activate loads the firewall the first time that it is called. Later calls return the same result.
func (s *networkSetup) activate() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state != setupPending {
		return s.activateErr
	}
	s.appliedRules = s.getRules()
	s.activateErr = s.applyRules(s.appliedRules)
	if s.activateErr != nil {
		s.state = setupFailed
		s.helperRecord.remove()
		return s.activateErr
	}
	s.state = setupActive
	s.helperRecord.save()
	s.scheduleSync(s.syncRules)
	return nil
}

// syncRules applies changed rules, and reschedules itself while the state is setupActive.
func (s *networkSetup) syncRules() {
	if err := s.applyChangedRules(); err != nil {
		s.onSyncError(err) // without s.mu, because the callback may start a command
	}
}

func (s *networkSetup) applyChangedRules() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state != setupActive {
		return nil
	}
	if rules := s.getRules(); rules != s.appliedRules {
		if err := s.applyRules(rules); err != nil {
			s.state = setupDegraded
			return err
		}
		s.appliedRules = rules
	}
	s.scheduleSync(s.syncRules)
	return nil
}

// close waits for a call of applyRules that is in progress, and prevents further ones.
func (s *networkSetup) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = setupClosed
}

// helperRecord is the file that stores the fingerprint of the helpers that last worked on this host.
// Errors are ignored: without the file, the next launch activates the network before its command starts.
type helperRecord struct {
	path           string
	getFingerprint func() string
	isVerified     bool
}

// verify reports whether the current helpers are the recorded ones.
func (r *helperRecord) verify() bool {
	recorded, err := os.ReadFile(r.path)
	r.isVerified = err == nil && string(recorded) == r.getFingerprint()
	return r.isVerified
}

func (r *helperRecord) save() {
	if !r.isVerified {
		_ = os.WriteFile(r.path, []byte(r.getFingerprint()), 0o600)
	}
}

func (r *helperRecord) remove() { _ = os.Remove(r.path) }
