//go:build unix

package quarantine

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// checkPhase says how much of the command may still be running during a check.
type checkPhase int

const (
	duringRun checkPhase = iota
	// afterCommand follows the exit of the command's main process. Others may remain.
	afterCommand
	afterLastProcess
)

// runState is what a journal stores.
type runState struct {
	Scope autoexec.Scope
	// StartTime is on the clock of file timestamps, in nanoseconds.
	StartTime    int64
	ProjectFiles []*target
	// Pointers has the .git entry of each directory in which Git can find a repository.
	Pointers  map[string]*target
	GitDirs   map[string]*gitDir
	Histories map[string]*history // by work tree
	// NewWorkTrees were found after launch, and have no project files yet.
	NewWorkTrees map[string]age
	// GrantEndTimes tells until when another run could write a protected path by the user's grant.
	GrantEndTimes map[string]time.Time
	Indexes       []*privateIndex
	// Hooks is nil until the command has a private copy of the hooks directory.
	Hooks *privateHooks
}

// Monitor protects the quarantined paths of one command.
type Monitor struct {
	// RemovesInBackground lets Close return before the journal's files are gone.
	RemovesInBackground bool

	host     *hostenv.Host
	files    *policy.Resolved
	reporter Reporter
	journal  *journal
	// endTime is set during recovery. A later change is not the command's.
	endTime time.Time

	stopWatching chan struct{}
	watchers     sync.WaitGroup

	mu           sync.Mutex // guards the fields below
	state        *runState
	isDirty      bool    // state differs from the journal
	sandbox      Sandbox // nil until Watch
	hasBaseline  bool
	closed       bool
	revertCounts map[string]int
	openFiles    []openFile
	hasReadIndex bool
	// nextSearchTime and trackedDirs serve searchTrackedDirectories.
	nextSearchTime time.Time
	trackedDirs    map[string]bool

	// These last for one pass.
	scanner        *scanner
	visitedGitDirs map[string]bool
	clonedBlobs    map[string][]blob // by work tree
	unlockJournals func()
	findings       []Finding
	mustRepeat     bool
	passErr        error
}

func newMonitor(host *hostenv.Host, files *policy.Resolved, j *journal, reporter Reporter) *Monitor {
	return &Monitor{
		host:           host,
		files:          files,
		reporter:       reporter,
		journal:        j,
		stopWatching:   make(chan struct{}),
		revertCounts:   map[string]int{},
		trackedDirs:    map[string]bool{},
		visitedGitDirs: map[string]bool{},
	}
}

// Start creates the directories that the sandbox mounts. Call [Monitor.RecordBaseline] before the command starts.
func Start(host *hostenv.Host, files *policy.Resolved, reporter Reporter) (*Monitor, error) {
	j, err := createJournal(host, reporter)
	if err != nil {
		return nil, err
	}
	m := newMonitor(host, files, j, reporter)
	m.state = &runState{
		Scope:         files.BuildQuarantineScope(),
		Pointers:      map[string]*target{},
		GitDirs:       map[string]*gitDir{},
		Histories:     map[string]*history{},
		NewWorkTrees:  map[string]age{},
		GrantEndTimes: map[string]time.Time{},
	}
	err = m.createGitStartFIFO()
	private := m.LocatePrivateCopies()
	for _, directory := range slices.Concat(
		slices.Collect(maps.Values(private.ConfigDirs)), slices.Collect(maps.Values(private.HookDirs)),
	) {
		err = errors.Join(err, os.Mkdir(directory, 0o700))
	}
	if err != nil {
		return nil, errors.Join(err, j.remove())
	}
	return m, nil
}

// RecordBaseline stores the state of the protected paths. The command must not start if it fails.
// It can run while the sandbox's mounts are being made.
func (m *Monitor) RecordBaseline() error {
	return m.runPass(func() {
		m.reportError(m.recordInitialState())
		m.hasBaseline = m.passErr == nil
	})
}

func (m *Monitor) recordInitialState() error {
	created := lstat(m.journal.path)
	if created == nil {
		return fmt.Errorf("the journal %s was removed", m.journal.path)
	}
	m.state.StartTime = created.Ctim.Nano()
	m.state.Scope.Search.RecordLaunch()
	for _, rule := range m.state.Scope.Rules {
		t := &target{Path: rule.Path, Reason: rule.Reason, WorkTree: rule.WorkTree, Mounted: rule.MountedUntilGit}
		t.Filter = rule.Filter
		if rule.Directory != "" {
			t.Directory = rule.Directory
			t.DirectoryInode = m.readDirectoryInode(rule.Directory)
		}
		if !t.Mounted {
			m.captureBaseline(t)
		}
		m.state.ProjectFiles = append(m.state.ProjectFiles, t)
		if _, isLoaded := m.state.Histories[rule.WorkTree]; rule.WorkTree != "" && !isLoaded {
			if h := m.loadHistory(rule.WorkTree); h != nil {
				m.state.Histories[rule.WorkTree] = h
			}
		}
	}
	for _, directory := range slices.Concat(m.state.Scope.Repositories, m.state.Scope.ScanRoots) {
		m.addRepository(directory, existedAtLaunch)
	}
	m.isDirty = true
	return errors.Join(m.createRedirects(), m.createPrivateIndexes(), m.pinSettings())
}

// LockFile returns the file whose lock keeps other runs from recovering this one. The sandbox must hold it open
// too, because it outlives a killed supervisor for a moment.
func (m *Monitor) LockFile() *os.File { return m.journal.lock }

// captureBaseline accepts the current state of t.
func (m *Monitor) captureBaseline(t *target) {
	baseline, err := m.captureTarget(t)
	if err != nil {
		m.reportError(&textutil.HintError{
			Err:  fmt.Errorf("cannot protect %s: %w", t.Path, err),
			Hint: "run with " + textutil.QuoteWords("--ro", t.Path) + ", or with --rw to leave it unprotected",
		})
	}
	t.Baseline = baseline
	t.Initial = baseline
	if existing := m.scanner.findExistingAncestor(t.Path); existing != t.Path && t.Kind == projectFileKind {
		for ancestor := range pathutil.Ancestors(t.Path) {
			if filepath.Dir(ancestor) == existing {
				t.FirstMissing = ancestor
				break
			}
		}
	}
}

func (m *Monitor) captureTarget(t *target) (snapshot, error) {
	if t.Kind == pointerKind {
		stat := m.scanner.lookUp(t.Path)
		if stat == nil || isDirectory(stat) {
			return nil, nil // a Git directory has targets of its own
		}
	}
	return m.scanner.captureSnapshot(t.Path)
}

func (m *Monitor) listTargets() []*target {
	var targets []*target
	for _, path := range slices.Sorted(maps.Keys(m.state.GitDirs)) {
		if isDirectory(m.scanner.lookUp(path)) {
			targets = append(targets, m.state.GitDirs[path].Targets...)
		}
	}
	for _, directory := range slices.Sorted(maps.Keys(m.state.Pointers)) {
		targets = append(targets, m.state.Pointers[directory])
	}
	return append(targets, m.state.ProjectFiles...)
}

func (m *Monitor) reportError(err error) { m.passErr = errors.Join(m.passErr, err) }

func (m *Monitor) measureRunTime() time.Duration {
	if !m.endTime.IsZero() {
		return m.endTime.Sub(time.Unix(0, m.state.StartTime))
	}
	return time.Since(time.Unix(0, m.state.StartTime))
}

// acquireJournalsLock takes the lock of lockJournals for the rest of the pass, and applies the updates from
// other processes.
func (m *Monitor) acquireJournalsLock() error {
	if m.unlockJournals != nil {
		return nil
	}
	unlock, err := lockJournals(m.host)
	if err != nil {
		return err
	}
	m.unlockJournals = unlock
	for _, u := range m.journal.takeUpdates() {
		if u.EndedGrant != nil {
			m.recordEndedGrant(u.EndedGrant)
			continue
		}
		m.addNestedFiles(m.state.Scope.Search.MatchRules(u.Path))
		for _, t := range m.listTargets() {
			m.applyUpdate(t, u)
		}
	}
	m.scanner.clearCache()
	return nil
}

func (m *Monitor) applyUpdate(t *target, u update) {
	_, isKnown := t.Baseline[u.Path]
	isCovered := u.Path == t.Path || (t.Kind != pointerKind && pathutil.Within(u.Path, t.Path))
	isAncestorSymlink := pathutil.Within(t.Path, u.Path) && u.Entry.Type == Symlink
	if (!isKnown && !isCovered && !isAncestorSymlink) || (t.Mounted && t.Kind == projectFileKind) {
		return
	}
	t.setBaseline(u.Path, u.Entry)
	t.Initial = t.Baseline
	t.Mounted = false // a configuration file that sluice replaces is uncovered for a moment
	t.GitDir = ""
	m.isDirty = true
}

// runPass calls do with exclusive access to the state, and then reports what it found.
// The reporter is called without a lock, since it may call back into the launcher.
func (m *Monitor) runPass(do func()) error {
	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return nil
	}
	m.scanner = newScanner(&m.state.Scope)
	m.clonedBlobs = map[string][]blob{}
	m.passErr = nil
	do()
	if m.isDirty && !m.closed {
		m.isDirty = false
		m.reportError(m.journal.save(m.state))
	}
	if m.unlockJournals != nil {
		m.unlockJournals()
		m.unlockJournals = nil
	}
	findings := m.findings
	err := m.passErr
	m.findings = nil
	m.mu.Unlock()
	for _, finding := range groupFindings(findings) {
		m.reporter.OnFinding(finding)
	}
	return err
}

// Check examines every protected path after the command's main process has exited or stopped.
func (m *Monitor) Check() error {
	return m.runPass(func() { m.checkAll(afterCommand) })
}

// Close examines every protected path for the last time. No process of the command may remain.
// After an error the journal stays, so that the next run tries again.
func (m *Monitor) Close() error {
	m.stopWatchers()
	return m.runPass(func() {
		m.closed = true
		if !m.hasBaseline { // the command never started
			m.reportError(m.removeRunFiles())
			return
		}
		m.checkAll(afterLastProcess)
		m.storeLateWrites()
		m.removeEmptiedDirectories()
		m.reportError(m.announceEndedGrant())
		if m.passErr != nil {
			m.journal.release()
			return
		}
		_ = m.saveKnownList() // without it, the next run reads the index again
		m.reportError(m.removeRunFiles())
	})
}

func (m *Monitor) removeRunFiles() error {
	err := m.unpinSettings()
	if !m.RemovesInBackground || !m.journal.moveToTrash(m.host) {
		err = errors.Join(err, m.journal.remove())
	}
	return errors.Join(err, m.removePrivateIndexes())
}
