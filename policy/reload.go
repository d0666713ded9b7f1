package policy

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

const (
	// maxRetainedVersions bounds the versions of one settings file whose restrictions apply at once.
	maxRetainedVersions = 64
	// saveDelay is how long a command's start waits for a file that seems to be in the middle of being saved.
	saveDelay = 50 * time.Millisecond
)

// ReloadOptions describes the running sandbox for which [Policy.Reload] reads the settings.
type ReloadOptions struct {
	// IsWritable reports whether the file at path may hold what a sandboxed command wrote.
	IsWritable func(path string) bool
	// ForCommand is set when a command is about to start. Only then does a file lose its effect
	// by being empty, missing or no longer trusted, which it also is for a moment while it is saved.
	ForCommand bool
}

// fileHistory is what reloads remember about a settings file.
type fileHistory struct {
	// observed is the content at the last read, and trustRecord the project's trust record at that time.
	observed    []byte
	trustRecord pathutil.FileStamp
	// laterVersions are contents that only add their restrictions to those of settingsFile.data.
	laterVersions [][]byte
	// grantsRevoked is set when settingsFile.data is trusted, but a command has started since the file lost its trust.
	grantsRevoked bool
	// retained is set when a new run would apply something else.
	retained bool
	// saveAwaited is set when saveDelay has been spent on the observed content.
	saveAwaited bool
}

// IsStale reports whether a file that the settings depend on may have changed since it was read.
func (p *Policy) IsStale() bool {
	for path, stamp := range p.stamps {
		if stamp.IsStale(path) {
			return true
		}
	}
	return false
}

// RetainedFiles returns the paths of the settings files of which an earlier version still applies.
func (p *Policy) RetainedFiles() []string {
	var paths []string
	for _, file := range p.files {
		if file.history.retained {
			paths = append(paths, file.source.Name)
		}
	}
	return paths
}

// Reload reads the settings again for a running sandbox. A file that a sandboxed command can write
// only adds restrictions, unless the user has trusted its new content.
//
// It returns a usable policy also with an error. In that policy a file that does not load has its
// previous content, so that one invalid file does not block the restrictions in another.
func (p *Policy) Reload(options ReloadOptions) (*Policy, error) {
	var firstErr error
	invalid := map[string]bool{}
	for {
		reloaded := p.newUnloaded()
		readFile := func(source settings.Source) (settingsFile, error) {
			if invalid[source.Name] {
				return p.findFile(source), nil
			}
			return reloaded.rereadFile(p.findFile(source), options)
		}
		err := reloaded.load(readFile, p.getHostNetwork)
		if err == nil {
			reloaded.reuseUnchanged(p)
			return reloaded, firstErr
		}
		if firstErr == nil {
			firstErr = err
		}
		settingErr, hasSource := errors.AsType[*settings.Error](err)
		if !hasSource || invalid[settingErr.Source.Name] {
			previous := *p
			previous.stamps = reloaded.stamps
			return &previous, firstErr
		}
		invalid[settingErr.Source.Name] = true
	}
}

// newUnloaded returns a policy with the inputs of p, on which load has not been called.
func (p *Policy) newUnloaded() *Policy {
	return &Policy{
		Host:    p.Host,
		Project: Project{Root: p.Project.Root, enclosing: p.Project.enclosing},
		options: p.options,
	}
}

// getHostNetwork is the [hostNetworkReader] of a reload, which keeps the configuration of p.
func (p *Policy) getHostNetwork() (netrule.HostNetwork, error) { return p.Network.HostNetwork(), nil }

func (p *Policy) findFile(source settings.Source) settingsFile {
	return p.files[slices.IndexFunc(p.files, func(file settingsFile) bool { return file.source == source })]
}

// reuseUnchanged reuses the values that have the same inputs in previous. A new Network makes the proxy drop its
// pooled connections and the firewall load its rules again.
func (p *Policy) reuseUnchanged(previous *Policy) {
	p.reuseExtraCAs(previous)
	if slices.EqualFunc(p.files, previous.files, settingsFile.hasSameEffect) &&
		p.constraints.Equal(previous.constraints) {
		p.Network = previous.Network
	}
}

// reuseExtraCAs keeps the certificates that were read, unless the settings name other files.
func (p *Policy) reuseExtraCAs(previous *Policy) {
	sameText := func(a, b settings.Entry) bool { return a.Text == b.Text }
	if slices.EqualFunc(p.Settings.List(settings.ExtraCAs), previous.Settings.List(settings.ExtraCAs), sameText) {
		p.extraCAs = previous.extraCAs
	}
}

func (f settingsFile) hasSameEffect(other settingsFile) bool {
	return bytes.Equal(f.data, other.data) &&
		f.trusted == other.trusted &&
		f.history.grantsRevoked == other.history.grantsRevoked &&
		slices.EqualFunc(f.history.laterVersions, other.history.laterVersions, bytes.Equal)
}

// rereadFile returns the version of a file that applies after previous.
func (p *Policy) rereadFile(previous settingsFile, options ReloadOptions) (settingsFile, error) {
	current, err := p.readFile(previous.source)
	awaited := previous.history.saveAwaited && bytes.Equal(current.data, previous.history.observed)
	if options.ForCommand && !awaited && (err != nil || current.mayBePartlySaved(previous)) {
		time.Sleep(saveDelay)
		current, err = p.readFile(previous.source)
		awaited = true
	}
	if err != nil {
		return previous, err
	}

	writable := options.IsWritable(previous.source.Name)
	recordIsProtected := previous.source == p.Source(ProjectScope)
	if recordIsProtected && options.IsWritable(p.trustRecordPath()) {
		recordIsProtected = false
		writable = true
	}
	// A match with an unchanged record is not an approval: a command can write back a version that was trusted earlier.
	approved := recordIsProtected && current.trusted && !current.history.trustRecord.Equal(previous.history.trustRecord)
	complete := options.ForCommand || !current.mayBePartlySaved(previous)
	if approved || (complete && !writable) {
		return current, nil
	}

	merged, err := previous.addVersion(current)
	if recordIsProtected && !current.history.trustRecord.Exists() {
		merged.trusted = false // the user has revoked the trust
	}
	if options.ForCommand && merged.trusted && !current.trusted {
		merged.history.grantsRevoked = true
	}
	merged.history.saveAwaited = awaited
	merged.history.retained = !merged.hasSameEffect(current)
	return merged, err
}

func (f settingsFile) mayBePartlySaved(previous settingsFile) bool {
	emptied := len(bytes.TrimSpace(f.data)) == 0 && len(bytes.TrimSpace(previous.data)) > 0
	return emptied || (previous.trusted && !f.trusted)
}

// addVersion returns f with the restrictions of current added.
func (f settingsFile) addVersion(current settingsFile) (settingsFile, error) {
	f.history.observed = current.data
	f.history.trustRecord = current.history.trustRecord
	isCurrent := func(version []byte) bool { return bytes.Equal(version, current.data) }
	switch {
	case len(current.data) == 0 || isCurrent(f.data) || slices.ContainsFunc(f.history.laterVersions, isCurrent):
	case f.data == nil:
		f.data = current.data
		f.trusted = false
	case len(f.history.laterVersions) == maxRetainedVersions:
		return f, f.source.Errorf("changed more than %d times while sandboxed commands ran", maxRetainedVersions)
	default:
		f.history.laterVersions = append(slices.Clone(f.history.laterVersions), current.data)
	}
	return f, nil
}

// addLaterRestrictions adds the restrictions in the versions that followed file.data.
func (p *Policy) addLaterRestrictions(file settingsFile) error {
	for _, version := range file.history.laterVersions {
		parsed, err := settings.Parse(version, file.source)
		if err != nil {
			return err
		}
		p.addUntrusted(parsed)
	}
	return nil
}
