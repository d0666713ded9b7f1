//go:build unix

package quarantine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

// indexLockTimeout bounds the wait for Git's lock on the host's index after the command has exited.
const indexLockTimeout = 5 * time.Second

// privateIndex is a copy of an index in which some entries are marked skip-worktree, so that Git inside does not
// examine their files. Inside, the index is a symlink to it. The marks never reach the host's index.
type privateIndex struct {
	autoexec.PrivateIndex
	HostPath    string
	PrivatePath string
	// BasePath holds the last state that both files include. The sandbox cannot reach it.
	BasePath string
	// The stamps are those of the last synchronization.
	HostStamp    string
	PrivateStamp string

	isPending bool // a change is still to be synchronized
}

// indexFile is an index with the metadata of the file that it was read from.
type indexFile struct {
	*gitrepo.Index
	stat unix.Stat_t
}

var errInvalidIndex = errors.New("an index cannot be read")

func (p *privateIndex) readFile(path string) (*indexFile, error) {
	file, err := nofollow.OpenFile(path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errInvalidIndex, err)
	}
	defer file.Close()
	var result indexFile
	if err := unix.Fstat(int(file.Fd()), &result.stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	content, err := pathutil.ReadOpenFile(file, gitrepo.MaxIndexBytes)
	if err == nil {
		result.Index, err = gitrepo.DecodeIndex(content, p.Format, func(name string) ([]byte, error) {
			return nofollow.ReadFile(filepath.Join(p.GitDir, name), gitrepo.MaxIndexBytes)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errInvalidIndex, err)
	}
	return &result, nil
}

// symlinkMounter is implemented by a [Sandbox] that has mounts.
type symlinkMounter interface {
	// MountSymlink mounts a symlink to target over the file at path.
	MountSymlink(path, target string) error
}

// commitLock replaces the index with lockPath. A rename would detach the symlink that is mounted over the index, and
// fail a Git command that is running inside. So if w.mounter is not nil, the lock file gets the same mount first,
// and the two files are exchanged together with their mounts.
func (w indexWrite) commitLock(lockPath string) error {
	name := filepath.Base(w.path)
	if w.mounter != nil && w.mounter.MountSymlink(lockPath, w.linkTarget) == nil &&
		nofollow.Exchange(lockPath, name) == nil {
		return nofollow.Remove(lockPath)
	}
	return nofollow.Rename(lockPath, name)
}

// indexWrite holds the parameters of replaceIndex.
type indexWrite struct {
	path     string
	expected *unix.Stat_t // nil if path does not exist
	index    *gitrepo.Index
	modTime  unix.Timespec
	timeout  time.Duration
	mounter  symlinkMounter
	// linkTarget is the target of the symlink that is mounted over path.
	linkTarget string
}

// replaceIndex writes index to path under Git's lock, and returns the new stamp. It fails with errChanged unless
// the file has the status expected. The file gets modTime, because Git compares the content of each entry that is
// not older than its index: a later time would hide a change made just after `git add`.
func replaceIndex(w indexWrite) (string, error) {
	entry := Entry{Perm: 0o600, Content: w.index.Encode()}
	if w.expected != nil {
		entry.Perm = fs.FileMode(w.expected.Mode & 0o666)
	}
	lockPath := w.path + ".lock"
	if err := createLockFile(lockPath, entry, w.timeout); err != nil {
		return "", err
	}
	err := unix.UtimesNanoAt(unix.AT_FDCWD, lockPath, []unix.Timespec{w.modTime, w.modTime}, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && formatStamp(lstat(w.path)) != formatStamp(w.expected) {
		err = errChanged
	}
	written := lstat(lockPath)
	if err == nil {
		err = w.commitLock(lockPath)
	}
	if err != nil {
		return "", errors.Join(err, nofollow.Remove(lockPath))
	}
	// The rename changes the ctime. Another inode means that Git has already replaced the file.
	if renamed := lstat(w.path); renamed != nil && written != nil && renamed.Ino == written.Ino {
		written = renamed
	}
	return formatStamp(written), nil
}

func (m *Monitor) createPrivateIndexes() error {
	for position, description := range m.state.Scope.PrivateIndexes {
		hostPath := filepath.Join(description.GitDir, gitrepo.IndexFile)
		index := &privateIndex{
			PrivateIndex: description,
			HostPath:     hostPath,
			PrivatePath:  filepath.Join(description.GitDir, m.LocatePrivateCopies().Indexes[hostPath]),
			BasePath:     filepath.Join(m.journal.path, "base-index-"+strconv.Itoa(position)),
		}
		host, err := index.readFile(index.HostPath)
		if err == nil {
			index.HostStamp = formatStamp(&host.stat)
			err = index.writePrivate(nil, host.MarkSkipped(index.SkippedPaths), host.stat.Mtim)
		}
		if err != nil {
			return fmt.Errorf("copy %s: %w", index.HostPath, err)
		}
		m.state.Indexes = append(m.state.Indexes, index)
	}
	return nil
}

func (m *Monitor) removePrivateIndexes() error {
	var err error
	for hostPath, name := range m.LocatePrivateCopies().Indexes {
		privatePath := filepath.Join(filepath.Dir(hostPath), name)
		err = errors.Join(err, writeEntry(privatePath, Entry{}), writeEntry(privatePath+".lock", Entry{}))
	}
	return err
}

func (p *privateIndex) writePrivate(expected *unix.Stat_t, index *gitrepo.Index, modTime unix.Timespec) error {
	stamp, err := replaceIndex(indexWrite{path: p.PrivatePath, expected: expected, index: index, modTime: modTime})
	if err != nil {
		return err
	}
	p.PrivateStamp = stamp
	return p.writeBase(index)
}

func (p *privateIndex) writeBase(index *gitrepo.Index) error {
	if err := os.WriteFile(p.BasePath+".new", index.Encode(), 0o600); err != nil {
		return err
	}
	return os.Rename(p.BasePath+".new", p.BasePath)
}

func (m *Monitor) synchronizeIndexes(phase checkPhase) {
	for _, index := range m.state.Indexes {
		err := m.synchronizeIndex(index, phase)
		switch {
		case err == nil:
		case phase != afterLastProcess:
			index.isPending = true
		case errors.Is(err, errInvalidIndex): // recovery would fail in the same way
			t := &target{Path: index.HostPath, Reason: autoexec.GitReason}
			m.addFinding(change{target: t, path: t.Path}, "the staged changes were not saved, because "+err.Error())
			index.PrivateStamp = formatStamp(lstat(index.PrivatePath))
		default:
			m.reportError(fmt.Errorf("save the staged changes to %s: %w", index.HostPath, err))
		}
	}
}

// synchronizeIndex merges the changes to the private index and to the host's, and writes the result to both.
func (m *Monitor) synchronizeIndex(index *privateIndex, phase checkPhase) error {
	index.isPending = false
	hasPrivateChanged := formatStamp(lstat(index.PrivatePath)) != index.PrivateStamp
	hasHostChanged := formatStamp(lstat(index.HostPath)) != index.HostStamp
	if !hasPrivateChanged && (!hasHostChanged || phase == afterLastProcess) {
		return nil
	}
	var mounter symlinkMounter
	if phase != afterLastProcess {
		mounter, _ = m.sandbox.(symlinkMounter)
	}
	m.isDirty = true
	defer m.scanner.clearCache()
	err := index.merge(phase, mounter)
	for round := 1; errors.Is(err, errChanged) && round < maxRounds; round++ {
		err = index.merge(phase, mounter)
	}
	return err
}

func (p *privateIndex) merge(phase checkPhase, mounter symlinkMounter) error {
	base, baseErr := p.readFile(p.BasePath)
	host, hostErr := p.readFile(p.HostPath)
	private, privateErr := p.readFile(p.PrivatePath)
	if err := errors.Join(baseErr, hostErr, privateErr); err != nil {
		return err
	}
	inside := private.MarkSkipped(p.SkippedPaths)
	outside := host.MarkSkipped(p.SkippedPaths)
	hostStamp := formatStamp(&host.stat)
	merged := outside
	modTime := host.stat.Mtim
	// Refreshed stat data alone is saved only at exit, where it spares the next run from hashing the files again.
	if !inside.HasSameEntries(base.Index) || (phase == afterLastProcess && hostStamp == p.HostStamp) {
		merged = gitrepo.MergeIndexes(base.Index, inside, outside)
		if merged == inside || private.stat.Mtim.Nano() < modTime.Nano() {
			modTime = private.stat.Mtim
		}
		timeout := revertLockTimeout
		if phase != duringRun {
			timeout = indexLockTimeout
		}
		var err error
		hostStamp, err = replaceIndex(indexWrite{
			path:       p.HostPath,
			expected:   &host.stat,
			index:      merged.RestoreMarks(p.SkippedPaths, host.Index),
			modTime:    modTime,
			timeout:    timeout,
			mounter:    mounter,
			linkTarget: filepath.Base(p.PrivatePath),
		})
		if err == nil {
			err = p.writeBase(inside)
		}
		if err != nil {
			return err
		}
	}
	p.PrivateStamp = formatStamp(&private.stat)
	if phase != afterLastProcess && !merged.HasSameEntries(private.Index) {
		p.HostStamp = "" // so that the next pass tries again
		// Taking the lock between two Git commands of a script would fail the second, so marks alone wait for a pause.
		if merged.HasSameEntries(inside) && time.Since(time.Unix(0, private.stat.Ctim.Nano())) < settleInterval {
			p.isPending = true
			return nil
		}
		if err := p.writePrivate(&private.stat, merged, modTime); err != nil {
			return err
		}
	}
	p.HostStamp = hostStamp
	return nil
}
