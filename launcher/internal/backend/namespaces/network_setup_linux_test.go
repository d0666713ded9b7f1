package namespaces

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/policy/netrule"
)

// testSetup is a networkSetup with fake helpers and a manual timer.
type testSetup struct {
	networkSetup
	rules      *netrule.RuleSet
	applyErr   error
	applyCount int
	syncErrors []error
	scheduled  func()
}

func newTestSetup(t *testing.T) *testSetup {
	t.Helper()
	s := &testSetup{rules: &netrule.RuleSet{}}
	s.getRules = func() *netrule.RuleSet { return s.rules }
	s.applyRules = func(*netrule.RuleSet) error {
		s.applyCount++
		return s.applyErr
	}
	s.onSyncError = func(err error) { s.syncErrors = append(s.syncErrors, errors.Join(err, s.activate())) }
	s.scheduleSync = func(syncRules func()) { s.scheduled = syncRules }
	s.helperRecord = helperRecord{
		path:           filepath.Join(t.TempDir(), "helpers"),
		getFingerprint: func() string { return "v1" },
	}
	return s
}

func (s *testSetup) fireTimer() {
	syncRules := s.scheduled
	s.scheduled = nil
	syncRules()
}

func (s *testSetup) checkState(t *testing.T, expected setupState, expectedApplyCount int) {
	t.Helper()
	if s.state != expected || s.applyCount != expectedApplyCount {
		t.Errorf("got state %d after %d loads, expected %d after %d", s.state, s.applyCount, expected, expectedApplyCount)
	}
	if isScheduled := s.scheduled != nil; isScheduled != (expected == setupActive) {
		t.Errorf("sync scheduled = %t in state %d, expected it only in setupActive", isScheduled, s.state)
	}
}

func TestSetupLoadsOnceAndAgainWhenRulesChange(t *testing.T) {
	s := newTestSetup(t)
	s.checkState(t, setupPending, 0)
	backendtest.RequireNoError(t, errors.Join(s.activate(), s.activate()))
	s.fireTimer()
	s.checkState(t, setupActive, 1)
	s.rules = &netrule.RuleSet{}
	s.fireTimer()
	s.fireTimer()
	s.checkState(t, setupActive, 2)
	s.close()
	s.rules = &netrule.RuleSet{}
	s.fireTimer()
	s.checkState(t, setupClosed, 2)
}

func TestFailedActivationIsPermanentAndRemovesTheRecord(t *testing.T) {
	s := newTestSetup(t)
	s.helperRecord.save()
	s.applyErr = errors.New("iptables failed")
	for range 2 {
		if err := s.activate(); !errors.Is(err, s.applyErr) {
			t.Errorf("activate returned %v, expected %v", err, s.applyErr)
		}
	}
	s.checkState(t, setupFailed, 1)
	if s.helperRecord.verify() {
		t.Error("the helpers are verified after a failure, expected no record")
	}
}

func TestFailedUpdateIsReportedAndStopsSynchronization(t *testing.T) {
	s := newTestSetup(t)
	backendtest.RequireNoError(t, s.activate())
	s.applyErr = errors.New("iptables failed")
	s.rules = &netrule.RuleSet{}
	s.fireTimer()
	s.checkState(t, setupDegraded, 2)
	if len(s.syncErrors) != 1 || !errors.Is(s.syncErrors[0], s.applyErr) {
		t.Errorf("reported %v, expected one %v", s.syncErrors, s.applyErr)
	}
}

func TestClosedSetupRunsNoHelper(t *testing.T) {
	s := newTestSetup(t)
	s.close()
	backendtest.RequireNoError(t, s.activate())
	s.checkState(t, setupClosed, 0)
}

func TestRecordVerifiesOnlyTheHelpersThatWorked(t *testing.T) {
	s := newTestSetup(t)
	backendtest.RequireNoError(t, s.activate())
	for fingerprint, expected := range map[string]bool{"v1": true, "v2": false} {
		s.helperRecord.getFingerprint = func() string { return fingerprint }
		if actual := s.helperRecord.verify(); actual != expected {
			t.Errorf("verify() = %t for %s, expected %t", actual, fingerprint, expected)
		}
	}
}
