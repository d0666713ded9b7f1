// Package mount builds the sandbox's file tree: an empty read-only root with the
// grants mounted into it. It needs Linux 5.12 (mount_setattr).
//
// It runs in the sandbox's init process, so it imports nothing that is slow to start. It is not a supported API.
package mount

// Op is what a step puts at its path.
type Op int

// The operations.
const (
	Bind      Op = iota // the host's Source
	Overlay             // the host's directory at Path under the layer in LayerDir, or else the directory Source
	Mask                // a file or directory that refuses every use
	Generate            // a read-only file that holds Content
	Empty               // a directory that turns read-only once the tree is built
	Memory              // a writable directory in memory
	Processes           // /proc
	Terminals           // /dev/pts
	Symlink             // a link to Source
	Mkdir               // a plain directory
	Redirect            // a link to Source, mounted over a file
)

// Step is one mount or link. Its paths are absolute and free of symlinks.
type Step struct {
	Op      Op
	Path    string
	Source  string
	Content string
	// ContentSlot is set only between [ContentCache.Compact] and [ContentCache.Expand].
	ContentSlot int
	ReadOnly    bool
	Devices     bool // device nodes work in it
	// Create makes the mount point. It is set where the directory around it is sluice's, not the host's.
	Create bool
	// IsStub marks a mask on a mount-point stub. It reads as empty, so that programs do not fail on it.
	IsStub bool
	// IsFileStub is set if that stub is a file.
	IsFileStub bool
	// HidesHostFile marks a bind that hides the host's file, so that it is restored from Content.
	HidesHostFile bool
	// Watch is the host's path of a mount that must be restored if the host replaces what it covers.
	Watch string
	// LayerDir is the OverlaySpec.LayerDir of an overlay.
	LayerDir string
	// Pins are paths under Path that cannot be renamed or removed.
	Pins []string
}

// Plan is a whole tree. Each step follows the steps of its ancestors.
type Plan struct {
	Steps []Step
	// DeferredMasks are masks for paths that do not exist, and that only the host can create.
	DeferredMasks []Step
	// Remapped are host paths to be replaced, before any step, by the trees handed to Enter.
	Remapped []string
	// Nested is set when the command may make mount namespaces of its own.
	Nested bool
}

// Adjustment changes the tree of a running command.
type Adjustment struct {
	// Unmount lists the paths of read-only steps to undo.
	Unmount []string
	// ReadOnly lists directories to make read-only.
	ReadOnly []string
	// Redirects maps files to the targets of the symlinks to mount over them.
	Redirects map[string]string
	// Restrictions are further masks and read-only binds, to be watched like those of the plan.
	Restrictions []Step
}
