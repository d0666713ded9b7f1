package policy

import (
	"bytes"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// WritableFile is a settings file or trust record that a command can change.
type WritableFile struct {
	Path string
	// Reverted is set if a command's change to it is undone when the command ends.
	Reverted bool

	content []byte
}

// HasChanged reports whether the file differs from what it was when [Policy.WritableFiles] returned it.
func (w WritableFile) HasChanged() bool {
	content, _ := pathutil.ReadRegularFile(w.Path, settings.MaxFileBytes) // an unreadable file counts as an empty one
	return !bytes.Equal(content, w.content)
}

// WritableFiles returns the files that the settings depend on and that a command under resolved can change.
func (p *Policy) WritableFiles(resolved *Resolved) []WritableFile {
	var writable []WritableFile
	for _, file := range p.files {
		if resolved.canModifySettings(file.source) {
			// A grant of exactly this path overrides its protection.
			reverted := file.source == p.Source(ProjectScope) && !resolved.protector.IsExempt(file.source.Name)
			writable = append(writable, WritableFile{Path: file.source.Name, Reverted: reverted, content: file.history.observed})
		}
	}
	record := p.trustRecordPath()
	if resolved.canModifySettings(settings.Source{Name: record}) {
		content, _ := pathutil.ReadRegularFile(record, settings.MaxFileBytes) // there may be none
		writable = append(writable, WritableFile{Path: record, content: content})
	}
	return writable
}
