// Package filesync transfers files and commits between a project and its copy in a cloud session.
//
// A [Client] compares three versions of each path: its own, the session's, and the baseline, which is the last version
// that both had. It transfers a path that only the source has changed, and reports one that both have changed.
//
// A session is untrusted. The client applies its data in a sandbox, and the [Server] runs Git in the session's sandbox.
// Both do so by executing the calling program again; a package initializer takes control of it before main runs.
//
// It is not a supported API.
package filesync

import (
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unicode"
)

// DefaultMaxPullBytes is the default of [PullOptions.MaxBytes].
const DefaultMaxPullBytes = 2 << 30

// PushOptions modify [Client.Push].
type PushOptions struct {
	// Include names files and directories to send although they are ignored, denied or masked.
	// Here and in Paths, a relative path starts at the client's working directory.
	Include []string
	// Paths limits the transfer to these files and directories, and omits commits.
	Paths []string
	// Force resolves each conflict with the version of the source.
	Force  bool
	DryRun bool
}

// PullOptions modify [Client.Pull]. The fields are those of [PushOptions], but Include lifts no denial.
type PullOptions struct {
	Include []string
	Paths   []string
	Force   bool
	DryRun  bool
	// MaxBytes bounds the data that is accepted from the session. 0 selects [DefaultMaxPullBytes].
	MaxBytes int64
}

// Action is what a transfer does to a path.
type Action string

// The actions.
const (
	Added    Action = "added"
	Modified Action = "modified"
	Deleted  Action = "deleted"
)

// Change is a path that was transferred, or that would be without DryRun.
type Change struct {
	Path   string
	Action Action
}

// Failure is a path that could not be transferred.
type Failure struct {
	Path, Reason string
}

// Result describes a transfer. Its paths are relative to the project's root, and sorted.
// Its text may come from the session, so it must be escaped for a terminal.
type Result struct {
	Changes []Change
	// Conflicts were changed on both sides, and are left as they are.
	Conflicts []string
	Failures  []Failure
	// Quarantined are pulled changes that await `sluice review`.
	Quarantined []string
	// Notes say what happened to commits, and what was withheld.
	Notes []string
	// Diff is the unified diff of a pull.
	Diff string
}

type fileKind uint8

const (
	kindAbsent fileKind = iota
	kindRegular
	kindExecutable
	kindSymlink
	// kindUnknown is a baseline that equals no file.
	kindUnknown
)

// version is the content of a path. The zero value means that there is no file; directories have no version.
type version struct {
	Kind   fileKind
	Digest [sha256.Size]byte
}

func (v version) exists() bool { return v.Kind != kindAbsent }

// MarshalBinary keeps gob from encoding each byte of the digest as a number, which is several times slower.
func (v version) MarshalBinary() ([]byte, error) {
	return append([]byte{byte(v.Kind)}, v.Digest[:]...), nil
}

// UnmarshalBinary reverses MarshalBinary.
func (v *version) UnmarshalBinary(data []byte) error {
	if len(data) != 1+sha256.Size {
		return fmt.Errorf("a version has %d bytes instead of %d", len(data), 1+sha256.Size)
	}
	*v = version{Kind: fileKind(data[0]), Digest: [sha256.Size]byte(data[1:])}
	return nil
}

// manifest maps slash-separated paths, relative to the project's root, to their versions.
type manifest map[string]version

func (m manifest) setVersion(name string, current version) {
	if current.exists() {
		m[name] = current
	} else {
		delete(m, name)
	}
}

// snapshot is the state of one side.
type snapshot struct {
	Files manifest
	// Unlisted marks the Files that are never sent: ignored ones that an earlier transfer had, and unreadable ones.
	Unlisted map[string]bool
	// Repositories is keyed by the path of the work tree, which is "." for the project's own.
	Repositories map[string]repository
}

// fileChange replaces Before with After at Path.
type fileChange struct {
	Path          string
	Before, After version
}

// temporaryPrefix starts the name of a file that is being received.
const temporaryPrefix = ".sluice-transfer-"

// checkPath rejects a path that leaves the project, or that some file system resolves to a Git directory.
func checkPath(name string) error {
	isValid := name != "." && name == path.Clean(name) && filepath.IsLocal(name) && !strings.Contains(name, "\x00")
	for component := range strings.SplitSeq(name, "/") {
		isValid = isValid && !isGitDirName(component) && !strings.HasPrefix(component, temporaryPrefix)
	}
	if !isValid {
		return fmt.Errorf("%q is not a valid path in a project", name)
	}
	return nil
}

func isGitDirName(name string) bool {
	// HFS+ ignores format characters, and NTFS trailing dots and spaces.
	name = strings.TrimRight(strings.Map(dropFormatCharacter, name), ". ")
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

func dropFormatCharacter(character rune) rune {
	if character > unicode.MaxASCII && unicode.Is(unicode.Cf, character) {
		return -1
	}
	return character
}

// isUnderAny reports whether name is one of directories, or inside one.
func isUnderAny(name string, directories []string) bool {
	for _, directory := range directories {
		if directory == "." || name == directory || strings.HasPrefix(name, directory+"/") {
			return true
		}
	}
	return false
}
