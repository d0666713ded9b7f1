//go:build unix

package quarantine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/textutil"
)

// MarkShown records that the user has been shown records.
func MarkShown(host *hostenv.Host, records []*Record) error {
	var err error
	for _, record := range records {
		if !record.Shown {
			record.Shown = true
			err = errors.Join(err, saveRecord(host, record))
		}
	}
	return err
}

// Discard deletes records.
func Discard(host *hostenv.Host, records []*Record) error {
	var err error
	for _, record := range records {
		err = errors.Join(err, os.RemoveAll(record.findStoredPath(host)))
	}
	return err
}

// Apply makes the changes in records, which are sorted oldest first, and returns the paths that it changed.
// Of several versions of one file it applies the newest. A change that cannot be applied stays in quarantine.
func Apply(p *policy.Policy, records []*Record) ([]string, error) {
	isShown := func(record *Record) bool { return record.Shown }
	unseen := slices.DeleteFunc(slices.Clone(records), isShown)
	if len(unseen) > 0 && len(unseen) < len(records) {
		return nil, &textutil.HintError{
			Err:  fmt.Errorf("a change to %s was not in the last review, so nothing was applied", unseen[0].Path),
			Hint: "run sluice review again",
		}
	}
	unlock, err := lockJournals(p.Host)
	if err != nil {
		return nil, err
	}
	defer unlock()
	var applied []string
	for index, record := range records {
		hasSamePath := func(other *Record) bool { return other.Path == record.Path }
		if !record.IsGitConfig && slices.ContainsFunc(records[index+1:], hasSamePath) {
			continue
		}
		if applyErr := applyRecord(p, record); applyErr != nil {
			err = errors.Join(err, applyErr)
			continue
		}
		finished := []*Record{record}
		if !record.IsGitConfig {
			finished = slices.DeleteFunc(slices.Clone(records), func(other *Record) bool { return !hasSamePath(other) })
		}
		err = errors.Join(err, Discard(p.Host, finished))
		applied = append(applied, record.Path)
	}
	return slices.Compact(applied), err
}

func applyRecord(p *policy.Policy, record *Record) error {
	current := readPath(record.Path)
	approved := record.After
	switch {
	case current.equal(record.Before) || current.equal(record.After):
	case record.IsGitConfig && current.Type == RegularFile:
		editor := configEditor{git: gitRunner{files: p.ResolveWithoutGrants()}, scratchDir: storeDir(p.Host)}
		merged, err := editor.merge(record.Before.Content, record.After.Content, current.Content)
		if err != nil {
			return fmt.Errorf("apply the change to %s: %w", record.Path, err)
		}
		approved = current.withContent(merged)
	default:
		return &textutil.HintError{
			Err:  fmt.Errorf("%s has changed since this change was quarantined, so it is not applied", record.Path),
			Hint: "merge it by hand, and then run: sluice review --discard " + textutil.QuoteWords(record.Path),
		}
	}
	if err := broadcastUpdate(p.Host, "", update{Path: record.Path, Entry: approved}); err != nil {
		return err
	}
	clearUnreviewedMarks(p.Host, record.Path, approved)
	if record.IsGitConfig && isDirectory(lstat(filepath.Dir(record.Path))) {
		return writeLockedConfig(record.Path, current, approved, configLockTimeout)
	}
	return writeEntry(record.Path, approved)
}
