//go:build unix

package quarantine

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/pathutil"
)

// endedGrant lists the paths that the user granted by name to another run, which has ended.
type endedGrant struct {
	Paths   []string
	EndTime time.Time
}

// announceEndedGrant tells the other runs which changes were this one's to make.
func (m *Monitor) announceEndedGrant() error {
	if len(m.state.Scope.Exempt) == 0 || !m.endTime.IsZero() || len(listJournals(m.host)) < 2 {
		return nil
	}
	if err := m.acquireJournalsLock(); err != nil {
		return err
	}
	grant := &endedGrant{Paths: m.state.Scope.Exempt, EndTime: time.Now()}
	return broadcastUpdate(m.host, m.journal.path, update{EndedGrant: grant})
}

// recordEndedGrant keeps the paths of grant that lift one of this run's protections.
func (m *Monitor) recordEndedGrant(grant *endedGrant) {
	for _, path := range grant.Paths {
		m.addNestedFiles(m.state.Scope.Search.MatchRules(path))
		if slices.ContainsFunc(m.listTargets(), func(t *target) bool { return pathutil.Within(path, t.Path) }) {
			m.state.GrantEndTimes[path] = grant.EndTime
			m.isDirty = true
		}
	}
}

// isGrantedToOtherRun reports whether a change was made while another run had a grant that names its path.
func (m *Monitor) isGrantedToOtherRun(c change) bool {
	for path, endTime := range m.state.GrantEndTimes {
		granted := autoexec.Scope{Exempt: []string{path}}
		if granted.IsExempt(c.path, c.target.Path) && m.readChangeTime(c).Before(endTime) {
			return true
		}
	}
	return slices.ContainsFunc(listJournals(m.host), func(other string) bool {
		heartbeat, err := os.Stat(other)
		if err != nil || time.Since(heartbeat.ModTime()) > heartbeatSlack {
			return false
		}
		state, err := readVersioned[*runState](filepath.Join(other, stateFile))
		return err == nil && state.Scope.IsExempt(c.path, c.target.Path)
	})
}
