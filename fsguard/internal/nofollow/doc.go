// Package nofollow changes files in directories that a sandboxed command can write. Every function fails if a
// directory of its path is a symlink, so a command cannot redirect it.
package nofollow
