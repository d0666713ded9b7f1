package pathrule

import (
	"io/fs"

	"github.com/sluice/sluice/policy/settings"
)

// Level is the access that a path permits. The zero value denies.
type Level int

// The levels, in increasing order.
const (
	Denied Level = iota
	ReadOnly
	ReadWrite
)

var levelNames = [...]string{Denied: "denied", ReadOnly: "read-only", ReadWrite: "read/write"}

func (l Level) String() string { return levelNames[l] }

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Backing is the storage behind a granted path.
type Backing string

// The backings.
const (
	// BackingHost is the host's own file or directory.
	BackingHost Backing = ""
	// BackingPrivate is the per-project directory Rule.Store.
	BackingPrivate Backing = "private"
	// BackingOverlay is the host's directory with a per-project upper layer beside Rule.Store.
	// Without overlayfs it is equivalent to BackingPrivate.
	BackingOverlay Backing = "overlay"
	// BackingCopy is the per-command file Rule.Store, initialized with Rule.Content.
	BackingCopy Backing = "copy"
	// BackingSubstitute is the host's existing file or directory Rule.Store.
	BackingSubstitute Backing = "substitute"
	// BackingGenerated is a file that contains Rule.Content.
	BackingGenerated Backing = "generated"
	// BackingEmpty is a directory that contains only the paths of deeper grants.
	BackingEmpty Backing = "empty"
	// BackingMemory is a per-command tmpfs.
	BackingMemory Backing = "memory"
	// BackingProcesses is the sandbox's own /proc.
	BackingProcesses Backing = "processes"
	// BackingTerminals is the sandbox's own /dev/pts.
	BackingTerminals Backing = "terminals"
)

// Placeholder is the type of mount point that prevents the creation of a missing restricted path.
type Placeholder int

// The placeholder types.
const (
	DirPlaceholder Placeholder = iota // Git does not list an empty directory
	FilePlaceholder
	NoPlaceholder
)

// Rule is a grant or a restriction. It must not be modified after [Builder.Build].
type Rule struct {
	// Path is absolute and free of symlinks.
	Path    string          `json:"path"`
	Level   Level           `json:"level"`
	Source  settings.Source `json:"source"`
	Backing Backing         `json:"backing,omitempty"`
	// Store is the host path behind BackingPrivate, BackingOverlay, BackingCopy and BackingSubstitute.
	Store string `json:"store,omitempty"`
	// Content is the text of a generated file.
	Content string `json:"-"`
	// Conceals marks a generated file that is mounted over a host file with secrets.
	Conceals bool `json:"-"`
	// Masked marks a rule from maskedPaths: a denial, or the generated file that has replaced it.
	Masked bool `json:"masked,omitempty"`
	// Create requests the creation of a granted directory on the host.
	Create bool `json:"-"`
	// Missing is the placeholder for a restriction whose path does not exist.
	Missing Placeholder `json:"-"`
	// Text is the settings entry as the user wrote it, or "".
	Text string `json:"-"`
	// IsMatch is set if Text is a pattern that matches Path.
	IsMatch bool `json:"-"`
	// Mode is the mode of Path at the time of resolution.
	Mode fs.FileMode `json:"-"`
	// Tainted marks a read-only grant that replaced a writable one. Its programs and symlinks remain untrusted.
	Tainted bool `json:"-"`
}

// IsDir reports whether the rule's path is a directory.
func (r *Rule) IsDir() bool { return r.Mode.IsDir() }

// Access is an operation on a path.
type Access string

// The accesses.
const (
	AccessRead   Access = "read"
	AccessWrite  Access = "write"
	AccessCreate Access = "create" // a write that creates the path if it is missing
)

// RequiredLevel returns the lowest level that permits the access.
func (a Access) RequiredLevel() Level {
	if a == AccessRead {
		return ReadOnly
	}
	return ReadWrite
}
