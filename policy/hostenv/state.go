package hostenv

import (
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/policy/hostenv/xdg"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// maxTrustRecordBytes bounds the read of a trust record, which is one line.
const maxTrustRecordBytes = 1 << 10

// SettingsFile returns the path of the user's settings file.
func (h *Host) SettingsFile() string { return filepath.Join(h.configHome(), "sluice", "settings.json") }

// StateDir returns the directory of everything else that sluice stores.
func (h *Host) StateDir() string { return filepath.Join(h.stateHome(), xdg.ProgramName) }

// TrashDir returns the directory for what is about to be removed.
func (h *Host) TrashDir() string { return filepath.Join(h.StateDir(), "trash") }

// SessionsDir returns the directory of the named sessions' sockets.
func (h *Host) SessionsDir() string { return filepath.Join(h.StateDir(), xdg.SessionsName) }

// ProjectsDir returns the parent of the [Host.ProjectState] directories.
// Without mounts it cannot be inside [Host.StateDir], all of which is denied.
func (h *Host) ProjectsDir() string {
	if h.HasMounts() {
		return filepath.Join(h.StateDir(), "projects")
	}
	return filepath.Join(h.unresolvedHome, "Library/Caches/sluice/projects")
}

// ProjectState returns the directory for the private files of the project at root.
func (h *Host) ProjectState(root string) string {
	return filepath.Join(h.ProjectsDir(), hashFileName(root))
}

// CheckpointsDir returns the directory of the checkpoints of the project at root.
func (h *Host) CheckpointsDir(root string) string {
	return filepath.Join(h.StateDir(), "checkpoints", hashFileName(root))
}

// VarTmpStore is the subdirectory of [Host.ProjectState] that backs [Host.VarTmpDir].
const VarTmpStore = "var-tmp"

// PinnedSettingsDir returns the directory in which runs keep a copy of a project's settingsFile
// while their commands can write it.
func (h *Host) PinnedSettingsDir(settingsFile string) string {
	return filepath.Join(h.StateDir(), "pinned", hashFileName(settingsFile))
}

// hashFileName returns the file name for subject. It is part of the on-disk format.
func hashFileName(subject string) string { return textutil.Digest([]byte(subject))[:24] }

// TrustRecordPath returns the file that stores the digest of the trusted settings of the project at root.
func (h *Host) TrustRecordPath(root string) string {
	return filepath.Join(h.StateDir(), "trust", textutil.Digest([]byte(root)))
}

func formatTrustRecord(content []byte) string { return "sha256:" + textutil.Digest(content) + "\n" }

// WriteTrustRecord records that the user trusts exactly content as the settings of the project at root.
func (h *Host) WriteTrustRecord(root string, content []byte) error {
	record := []byte(formatTrustRecord(content))
	return pathutil.WriteFileAtomically(h.TrustRecordPath(root), record, 0o600, pathutil.KeepMode)
}

// IsTrusted reports whether the user trusts exactly content as the settings of the project at root.
func (h *Host) IsTrusted(root string, content []byte) bool {
	record, err := pathutil.ReadRegularFile(h.TrustRecordPath(root), maxTrustRecordBytes)
	return err == nil && string(record) == formatTrustRecord(content)
}

// WasTrustedSince is [Host.IsTrusted] for a record that was written at or after since.
func (h *Host) WasTrustedSince(root string, content []byte, since time.Time) bool {
	info, err := os.Stat(h.TrustRecordPath(root))
	return err == nil && !info.ModTime().Before(since) && h.IsTrusted(root, content)
}
