// Package inotify reports changes to the entries of directories on Linux.
//
// Unlike fsnotify it exposes its descriptor: the last close of an instance blocks for milliseconds, so the
// supervisor leaves that to the init process.
package inotify
