package gitrepo

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

// Flags of an index entry.
const (
	assumeValidFlag  = 0x8000
	stageMask        = 0x3000
	skipWorktreeFlag = 0x4000 // in the extended flags
)

// isAtOrUnder reports whether the entry is one of paths or lies under one.
func (e indexEntry) isAtOrUnder(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		rest, found := strings.CutPrefix(e.name, path)
		return found && (rest == "" || rest[0] == '/')
	})
}

// equal ignores the stat data, other than the mode.
func (e indexEntry) equal(other indexEntry) bool {
	return e.name == other.name && e.flags == other.flags && e.extendedFlags == other.extendedFlags &&
		bytes.Equal(e.data[modeOffset:modeOffset+4], other.data[modeOffset:modeOffset+4]) &&
		bytes.Equal(e.data[statDataSize:], other.data[statDataSize:])
}

// HasEntryUnder reports whether the index has an entry at or under one of paths, which are relative to the work tree.
func (x *Index) HasEntryUnder(paths []string) bool {
	return slices.ContainsFunc(x.entries, func(entry indexEntry) bool { return entry.isAtOrUnder(paths) })
}

// HasSameEntries reports whether two indexes differ only in cached data.
func (x *Index) HasSameEntries(other *Index) bool {
	return slices.EqualFunc(x.entries, other.entries, indexEntry.equal)
}

// editEntries returns a copy of the index after edit has changed each merged entry at or under paths.
func (x *Index) editEntries(paths []string, edit func(entry *indexEntry)) *Index {
	edited := *x
	edited.entries = slices.Clone(x.entries)
	for position, entry := range edited.entries {
		if entry.flags&stageMask == 0 && entry.isAtOrUnder(paths) {
			edit(&edited.entries[position])
		}
	}
	return &edited
}

// MarkSkipped returns an index with which Git does not examine the files at or under paths. It sets two flags:
// `git reset --hard` ignores assume-unchanged, and a sparse checkout clears skip-worktree on a file that exists.
func (x *Index) MarkSkipped(paths []string) *Index {
	return x.editEntries(paths, func(entry *indexEntry) {
		entry.flags |= assumeValidFlag
		entry.extendedFlags |= skipWorktreeFlag
	})
}

// RestoreMarks undoes [Index.MarkSkipped]. It keeps the flags that the same path has in original.
func (x *Index) RestoreMarks(paths []string, original *Index) *Index {
	originalEntries := map[string]indexEntry{}
	for _, entry := range original.entries {
		if entry.isAtOrUnder(paths) {
			originalEntries[entry.name] = entry
		}
	}
	return x.editEntries(paths, func(entry *indexEntry) {
		originalEntry := originalEntries[entry.name]
		entry.flags = entry.flags&^assumeValidFlag | originalEntry.flags&assumeValidFlag
		entry.extendedFlags = entry.extendedFlags&^skipWorktreeFlag | originalEntry.extendedFlags&skipWorktreeFlag
	})
}

// MergeIndexes returns an index with the changes from base to ours and from base to theirs.
// If both change a path, ours has precedence. It returns ours itself if theirs has no change.
func MergeIndexes(base, ours, theirs *Index) *Index {
	if theirs.HasSameEntries(base) {
		return ours
	}
	baseStages := base.groupByName()
	ourStages := ours.groupByName()
	mergedStages := theirs.groupByName()
	for _, entry := range slices.Concat(base.entries, ours.entries) {
		if !slices.EqualFunc(baseStages[entry.name], ourStages[entry.name], indexEntry.equal) {
			mergedStages[entry.name] = ourStages[entry.name]
		}
	}
	merged := *ours
	merged.entries = nil
	merged.cacheTree = nil
	for _, name := range slices.Sorted(maps.Keys(mergedStages)) {
		merged.entries = append(merged.entries, mergedStages[name]...)
	}
	return &merged
}

// groupByName maps each path to its entries. A path with a merge conflict has one for each stage.
func (x *Index) groupByName() map[string][]indexEntry {
	stages := make(map[string][]indexEntry, len(x.entries))
	for _, entry := range x.entries {
		stages[entry.name] = append(stages[entry.name], entry)
	}
	return stages
}
