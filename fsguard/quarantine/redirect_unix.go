//go:build unix

package quarantine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
)

// Inside the sandbox, a Git directory's config is a symlink to RedirectTarget, and a private directory is mounted
// at RedirectDir. Git resolves the link before it takes config.lock, so it saves settings as usual. The link is
// relative so that a copy of the repository is complete.
const (
	RedirectDir    = "sluice"
	RedirectTarget = RedirectDir + "/" + gitrepo.ConfigFile
)

// redirect is the state of a private copy of a configuration file at the last synchronization.
type redirect struct {
	Directory   string
	HostText    []byte
	PrivateText []byte

	previousText []byte // of the private copy, in the previous pass
}

// createRedirects makes the private copies.
func (m *Monitor) createRedirects() error {
	privateDirs := m.LocatePrivateCopies().ConfigDirs
	for _, path := range m.state.Scope.RedirectedGitDirs {
		m.addGitDir(path, existedAtLaunch)
		directory := m.state.GitDirs[path]
		if directory == nil {
			return fmt.Errorf("%s is no longer a directory", path)
		}
		t := directory.findTarget(gitrepo.ConfigFile)
		m.state.Scope.Writable[t.Path] = true // whenever the host's file is replaced, until the mount is restored
		t.Mounted = true
		entry := readPath(t.Path)
		if entry.Type != RegularFile {
			return fmt.Errorf("cannot open %s as a regular file of at most %d MiB", t.Path, maxFileBytes>>20)
		}
		t.setBaseline(t.Path, entry)
		directory.Redirect = &redirect{
			Directory:   privateDirs[path],
			HostText:    entry.Content,
			PrivateText: m.files.MaskGitConfig(entry.Content),
		}
		if err := os.WriteFile(directory.Redirect.privatePath(), directory.Redirect.PrivateText, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (r *redirect) privatePath() string { return filepath.Join(r.Directory, gitrepo.ConfigFile) }

func (m *Monitor) hasTokens(text []byte) bool { return !bytes.Equal(m.files.MaskGitConfig(text), text) }

// synchronizeRedirect saves the command's safe changes to the host's file, quarantines the others, and copies
// changes made outside to the private file. The host's file has just been examined.
func (m *Monitor) synchronizeRedirect(directory *gitDir, phase checkPhase) error {
	r := directory.Redirect
	t := directory.findTarget(gitrepo.ConfigFile)
	host := t.Baseline[t.Path]
	private := readPath(r.privatePath())
	if host.Type != RegularFile || private.Type != RegularFile {
		return nil
	}
	if private.Perm == probedPerm {
		if err := m.undoFileModeProbe(r, private); err != nil {
			return err
		}
		private = readPath(r.privatePath())
	}
	isStable := bytes.Equal(private.Content, r.previousText)
	r.previousText = private.Content
	// Replacing the host's file uncovers it for a moment, so one with a token waits for the command's exit.
	mayMerge := phase != duringRun || (isStable && !m.hasTokens(host.Content))
	if !bytes.Equal(private.Content, r.PrivateText) && mayMerge {
		if err := m.mergePrivateConfig(directory, private.Content, phase); err != nil {
			return err
		}
		host = t.Baseline[t.Path]
	}
	if bytes.Equal(host.Content, r.HostText) || phase == afterLastProcess {
		return nil
	}
	return m.updatePrivateConfig(r, host.Content, private)
}

// probedPerm is what `git init` leaves on the private file. To test the file system, it flips one bit of the
// mode that lstat gives for config. The symlink's mode does not change, so it then turns core.fileMode off.
const probedPerm = 0o677

func (m *Monitor) undoFileModeProbe(r *redirect, private Entry) error {
	changes, _, _ := diffConfigTexts(private.Content, r.PrivateText) // the merge reports a file that does not parse
	changes = slices.DeleteFunc(changes, func(change keyChange) bool { return change.key != "core.filemode" })
	if len(changes) == 0 {
		return nil
	}
	text, err := m.newConfigEditor().apply(private.Content, changes)
	if err != nil {
		return err
	}
	corrected := Entry{Type: RegularFile, Perm: 0o600, Content: text}
	return writeLockedConfig(r.privatePath(), private, corrected, revertLockTimeout)
}

// updatePrivateConfig makes the changes between r.HostText and hostText to the private file.
func (m *Monitor) updatePrivateConfig(r *redirect, hostText []byte, private Entry) error {
	before := m.files.MaskGitConfig(r.HostText)
	after := m.files.MaskGitConfig(hostText)
	update := func(text []byte) ([]byte, error) {
		if bytes.Equal(text, before) {
			return after, nil
		}
		return m.newConfigEditor().merge(before, after, text)
	}
	synchronized, err := update(r.PrivateText)
	if err != nil {
		return err
	}
	updated := synchronized
	if !bytes.Equal(private.Content, r.PrivateText) {
		updated, err = update(private.Content)
		if err != nil {
			return err
		}
	}
	if err := writeLockedConfig(r.privatePath(), private, private.withContent(updated), revertLockTimeout); err != nil {
		return err
	}
	r.HostText = hostText
	r.PrivateText = synchronized
	m.isDirty = true
	return nil
}

// mergePrivateConfig handles the changes between the last synchronization and privateText.
func (m *Monitor) mergePrivateConfig(directory *gitDir, privateText []byte, phase checkPhase) error {
	if err := m.acquireJournalsLock(); err != nil {
		return err
	}
	r := directory.Redirect
	t := directory.findTarget(gitrepo.ConfigFile)
	host := t.Baseline[t.Path]
	merged, rejected, err := m.splitPrivateChanges(directory, host.Content, privateText)
	if err == nil && !bytes.Equal(merged, host.Content) {
		err = m.saveHostConfig(t, host.withContent(merged), phase)
	}
	if err != nil && (phase == duringRun || errors.Is(err, errChanged)) {
		return err // the next pass tries again
	}
	c := change{target: t, path: t.Path, before: t.Baseline[t.Path], after: host.withContent(privateText)}
	switch {
	case err != nil:
		c.before = host.withContent(r.PrivateText)
		err = m.recordChange(c, "it could not be saved: "+err.Error())
	case len(rejected) > 0:
		if text, applyErr := m.newConfigEditor().apply(merged, rejected); applyErr == nil {
			c.after = host.withContent(text)
		}
		err = m.recordChange(c, describeUnsafeKeys(rejected))
	}
	if err != nil {
		return err
	}
	if bytes.Equal(host.Content, r.HostText) {
		r.HostText = t.Baseline[t.Path].Content
	}
	r.PrivateText = privateText
	m.isDirty = true
	return nil
}

// splitPrivateChanges returns hostText with the safe changes of the private file, and the other changes.
func (m *Monitor) splitPrivateChanges(directory *gitDir, hostText, privateText []byte) ([]byte, []keyChange, error) {
	r := directory.Redirect
	changes, config, err := diffConfigTexts(r.PrivateText, privateText)
	if err != nil {
		return nil, nil, err
	}
	var safe, rejected []keyChange
	for _, change := range changes {
		if m.isSafeChange(change, config, directory) && m.unmaskTokens(change.after, hostText) {
			safe = append(safe, change)
		} else {
			rejected = append(rejected, change)
		}
	}
	if len(rejected) == 0 && bytes.Equal(hostText, r.PrivateText) && hasSameUnsafeOrder(hostText, config) {
		return privateText, nil, nil
	}
	merged, err := m.newConfigEditor().apply(hostText, safe)
	return merged, rejected, err
}

// hasSameUnsafeOrder reports whether the unsafe entries are in the same order, which decides whether
// an included file overrides a key.
func hasSameUnsafeOrder(text []byte, config gitconfig.Config) bool {
	before, _ := gitconfig.Parse(text) // the caller has parsed it
	isSafe := func(entry gitconfig.Entry) bool { return entry.HasSafeKey() || entry.Key() == "core.worktree" }
	return slices.Equal(slices.DeleteFunc(before, isSafe), slices.DeleteFunc(slices.Clone(config), isSafe))
}

// unmaskTokens puts the real value into each entry that has a masked value of hostText under the same kind of key,
// as after `git remote rename`. It reports false for any other placeholder: Git outside would send the token there.
func (m *Monitor) unmaskTokens(entries gitconfig.Config, hostText []byte) bool {
	for index, entry := range entries {
		if !strings.Contains(entry.Subsection+entry.Value, credential.PlaceholderPrefix) {
			continue
		}
		real, _ := gitconfig.Parse(hostText) // an error leaves no entry to match
		masked, _ := gitconfig.Parse(m.files.MaskGitConfig(hostText))
		match := slices.IndexFunc(masked, func(other gitconfig.Entry) bool {
			return other.Value == entry.Value && other.Pattern() == entry.Pattern()
		})
		if match < 0 || len(real) != len(masked) || strings.Contains(entry.Subsection, credential.PlaceholderPrefix) {
			return false
		}
		entries[index].Value = real[match].Value
	}
	return true
}

// saveHostConfig replaces the host's configuration file. That detaches the mount on it in every sandbox until
// it is restored, so from now on each run examines the changes to the file.
func (m *Monitor) saveHostConfig(t *target, merged Entry, phase checkPhase) error {
	current := t.Baseline[t.Path]
	m.markAddedRemotes(t.owner, current.Content, merged.Content)
	mayBeUncovered := phase != afterLastProcess || m.hasOverlappingRun(t.Path)
	err := withConfigLock(t.Path, current, merged, configLockTimeout, func(lockPath string) error {
		if err := broadcastUpdate(m.host, m.journal.path, update{Path: t.Path, Entry: merged}); err != nil {
			return err
		}
		if mayBeUncovered && m.hasTokens(current.Content) {
			return errors.Join(overwriteInPlace(t.Path, merged.Content, len(current.Content)), nofollow.Remove(lockPath))
		}
		return nofollow.Rename(lockPath, gitrepo.ConfigFile)
	})
	if err != nil {
		return err
	}
	t.Mounted = false
	t.setBaseline(t.Path, merged)
	return nil
}

// overwriteInPlace keeps the file's inode, and so the mounts that hide its tokens. Blank lines cover the rest of
// the old text until it is cut off.
func overwriteInPlace(path string, text []byte, oldSize int) error {
	file, err := nofollow.OpenFile(path, unix.O_WRONLY)
	if err != nil {
		return err
	}
	padding := func(size int) []byte { return bytes.Repeat([]byte("\n"), max(size, 0)) }
	_, err = file.WriteAt(padding(len(text)-oldSize), int64(oldSize)) // a full disk leaves the old text whole
	if err == nil {
		_, err = file.WriteAt(slices.Concat(text, padding(oldSize-len(text))), 0)
	}
	if err == nil {
		err = file.Truncate(int64(len(text)))
	}
	return errors.Join(err, file.Close())
}
