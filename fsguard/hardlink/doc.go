// Package hardlink keeps a write in a project from changing files outside it through a hard link.
// It is not a supported API.
//
// Package managers link a project's dependencies to a shared store, and a local git clone links two repositories'
// objects. Mounts restrict paths, not inodes, so [Unshare] replaces those files with private copies before a command
// starts:
//
//	err := hardlink.Unshare(ctx, hardlink.Options{Root: project, ...})
//
// It looks only in install directories: those that installRules describes. A record of markers, which are paths
// whose ctime changes on an install, saves the scan when nothing has changed.
//
// Links elsewhere in the project, and links that a program outside makes while a command runs, are not covered.
// On Linux the package needs openat2 (5.6).
package hardlink
