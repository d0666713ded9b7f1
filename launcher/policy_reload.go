package launcher

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostnet"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

const (
	// settingsCheckInterval is the minimum time between two checks of the settings files by connections.
	settingsCheckInterval = time.Millisecond
	// reloadRetryInterval is how often settings that failed to load are read again although no file has changed.
	reloadRetryInterval = time.Second
)

// policyReloader tracks changes to the settings files and to the host's network while a sandbox runs.
type policyReloader struct {
	// onNotice may call back into the session, so it is never called with mu held.
	onNotice    func(string)
	hostMonitor hostnet.Monitor

	mu         sync.Mutex
	policy     *policy.Policy
	checkedAt  time.Time
	reloadedAt time.Time
	reloadErr  error
	// denyingRules apply while the host's network configuration cannot be read.
	denyingRules *netrule.RuleSet
	// writerCounts holds, by path, how many commands with live processes can write a settings file.
	writerCounts map[string]int
	// modified holds the files that kept a change made while a command could write them.
	modified map[string]bool
	// reportedRetained holds the files that the last command's notice called retained.
	reportedRetained []string
}

func newPolicyReloader(p *policy.Policy, onNotice func(string)) *policyReloader {
	return &policyReloader{policy: p, onNotice: onNotice, writerCounts: map[string]int{}, modified: map[string]bool{}}
}

func (r *policyReloader) close() { r.hostMonitor.Close() }

// getLoaded returns the policy as it was last read.
func (r *policyReloader) getLoaded() *policy.Policy {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.policy
}

// reload reads the settings files again. The caller holds r.mu.
func (r *policyReloader) reload(forCommand bool) {
	isWritable := func(path string) bool { return r.writerCounts[path] > 0 || r.modified[path] }
	r.policy, r.reloadErr = r.policy.Reload(policy.ReloadOptions{IsWritable: isWritable, ForCommand: forCommand})
	r.reloadedAt = time.Now()
}

// refreshSettings reloads changed settings for the running commands, unless they were checked within maxAge.
func (r *policyReloader) refreshSettings(maxAge time.Duration) {
	r.mu.Lock()
	previousErr := r.reloadErr
	if time.Since(r.checkedAt) >= maxAge {
		r.checkedAt = time.Now()
		retry := previousErr != nil && time.Since(r.reloadedAt) > reloadRetryInterval
		if retry || r.policy.IsStale() {
			r.reload(false)
		}
	}
	err := r.reloadErr
	r.mu.Unlock()
	if err != nil && (previousErr == nil || previousErr.Error() != err.Error()) {
		r.onNotice("the changed settings are not applied: " + err.Error())
	}
}

// refreshHostNetwork applies the host's current addresses, routes and resolv.conf.
// It returns the rules for a connection.
func (r *policyReloader) refreshHostNetwork() (*netrule.RuleSet, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hostNetwork, err := r.hostMonitor.Current()
	if err != nil {
		if r.denyingRules == nil {
			r.denyingRules = r.policy.Network.WithHostNetworkError(err)
		}
		return r.denyingRules, err
	}
	r.denyingRules = nil
	r.policy = r.policy.WithHostNetwork(hostNetwork)
	return r.policy.Network, nil
}

// getCurrent returns the policy of the running commands.
func (r *policyReloader) getCurrent() *policy.Policy {
	r.refreshSettings(0)
	_, _ = r.refreshHostNetwork() // each connection reports the error
	return r.getLoaded()
}

// getRules returns the rules for a connection.
func (r *policyReloader) getRules() *netrule.RuleSet {
	r.refreshSettings(settingsCheckInterval)
	rules, _ := r.refreshHostNetwork() // the rules give the error as their reason
	return rules
}

// getRulesWith returns the current rules with a fix's additions, which are not kept.
func (r *policyReloader) getRulesWith(fix settings.Fix) (*netrule.RuleSet, error) {
	r.refreshSettings(0)
	if _, err := r.refreshHostNetwork(); err != nil {
		return nil, err
	}
	extended, err := r.getLoaded().With(fix)
	if err != nil {
		return nil, err
	}
	return extended.Network, nil
}

// loadForCommand returns the policy for a command that starts now. It fails if a settings file is invalid.
func (r *policyReloader) loadForCommand() (*policy.Policy, error) {
	r.mu.Lock()
	if r.reloadErr != nil || len(r.policy.RetainedFiles()) > 0 || r.policy.IsStale() {
		r.reload(true)
	}
	current := r.policy
	err := r.reloadErr
	var notices []string
	retained := current.RetainedFiles()
	for _, path := range retained {
		if !slices.Contains(r.reportedRetained, path) {
			notices = append(notices, r.describeRetained(path))
		}
	}
	r.reportedRetained = retained
	r.mu.Unlock()
	for _, text := range notices {
		r.onNotice(text)
	}
	if err != nil {
		return nil, err
	}
	return current, nil
}

// describeRetained needs r.mu.
func (r *policyReloader) describeRetained(path string) string {
	until := "the session's running processes have ended"
	if r.modified[path] {
		until = "the session ends"
	}
	return fmt.Sprintf("%s changed while a sandboxed command could write it; its earlier restrictions stay until %s",
		path, until)
}

// addWriter is called before a command that can write files starts. The caller calls remove
// when the command's last process has ended, and its changes to settings files have been reverted.
func (r *policyReloader) addWriter(files []policy.WritableFile) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range files {
		r.writerCounts[file.Path]++
	}
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, file := range files {
			r.writerCounts[file.Path]--
			if !file.Reverted && file.HasChanged() {
				r.modified[file.Path] = true
			}
		}
	})
}

// newProxyConfig returns the configuration of a proxy that enforces the current rules.
func (r *policyReloader) newProxyConfig(onEvent func(proxy.Event)) proxy.Config {
	loaded := r.getLoaded()
	return proxy.Config{
		Host: &proxy.Host{
			Env:         loaded.Host,
			Nameservers: loaded.Network.HostNetwork().Nameservers,
			FindHelper:  loaded.FindHelperExecutable,
			ExtraCAs:    func() ([]byte, error) { return r.getLoaded().ExtraCAs() },
			NewCertPool: policy.Roots,
		},
		Rules:   r.getRules,
		OnEvent: onEvent,
	}
}

// applyFix adds the rules of fix for the rest of the session.
func (r *policyReloader) applyFix(fix settings.Fix) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	extended, err := r.policy.With(fix)
	if err == nil {
		r.policy = extended
	}
	return err
}
