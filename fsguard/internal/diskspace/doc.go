// Package diskspace lets a command start while the file system of the state directory is full, so that the command
// can free space. A preallocated reserve file provides blocks for the set-up. Without one, a run keeps its temporary
// records in memory, and other runs find them through symlinks, which need no data block.
package diskspace
