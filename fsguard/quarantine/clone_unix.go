//go:build unix

package quarantine

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// isClonedFile reports whether c is part of the checkout of a repository that was cloned into a new subdirectory.
// Without its protected files, the clone would have uncommitted deletions.
func (m *Monitor) isClonedFile(c change) bool {
	t := c.target
	if t.Directory == "" || t.WorkTree == m.state.Scope.Project || c.before.Type != Absent {
		return false
	}
	blobs, isLoaded := m.clonedBlobs[t.WorkTree]
	if !isLoaded {
		blobs = m.listClonedBlobs(t.WorkTree)
		m.clonedBlobs[t.WorkTree] = blobs
	}
	return containsEntry(blobs, c.path, c.after)
}

// listClonedBlobs returns the protected files of the fetched commits that HEAD is or continues.
func (m *Monitor) listClonedBlobs(workTree string) []blob {
	h := m.newHistory(workTree)
	if h == nil || m.wasTrackedDirectory(workTree) {
		return nil
	}
	fetched := []string{"--remotes", "FETCH_HEAD"}
	if readConfig(h.CommonDir).Get("remote.origin.url") != "" {
		fetched = append(fetched, "--tags") // a shallow clone of a tag has no other ref
	}
	commits, _ := m.listBaseCommits(h, nil, append([]string{"--not"}, fetched...)...) // an error accepts nothing
	var blobs []blob
	for _, commit := range commits {
		output, _ := m.runGit(h, nil, "ls-tree", "-r", "-z", commit)
		for record := range strings.SplitSeq(string(output), "\x00") {
			header, name, _ := strings.Cut(record, "\t")
			path := filepath.Join(workTree, name)
			words := strings.Fields(header) // the mode, the type and the id
			if len(words) == 3 && len(m.state.Scope.Search.MatchRules(path)) > 0 {
				blobs = append(blobs, blob{path: path, mode: words[0], id: words[2]})
			}
		}
	}
	return blobs
}

// wasTrackedDirectory reports whether an enclosing repository had files in directory at launch.
func (m *Monitor) wasTrackedDirectory(directory string) bool {
	for workTree, h := range m.state.Histories {
		name, isEnclosing := strings.CutPrefix(directory, workTree+"/")
		if !isEnclosing {
			continue
		}
		var queries []byte
		for commit := range strings.FieldsSeq(string(h.formatTips(""))) {
			queries = fmt.Appendf(queries, "%s:%s\n", commit, name)
		}
		output, err := m.runGit(h, queries, "cat-file", "--batch-check")
		if err != nil || strings.Contains(name, "\n") || bytes.Contains(output, []byte(" tree ")) {
			return true
		}
	}
	return false
}

// containsEntry reports whether blobs has entry at path.
func containsEntry(blobs []blob, path string, entry Entry) bool {
	ids := computeBlobIDs(entry)
	return slices.ContainsFunc(blobs, func(b blob) bool {
		return b.path == path && slices.Contains(ids, b.id) && (b.mode == "120000") == (entry.Type == Symlink)
	})
}
