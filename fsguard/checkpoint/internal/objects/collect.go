package objects

import (
	"cmp"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy/workspace"
)

const (
	// maxPackCount is the number of packs above which the small ones are merged, since a lookup searches each.
	maxPackCount = 16
	// minLivePercent is the share of a pack that must be in use for it to stay as it is.
	minLivePercent = 70
)

// HasTooManyPacks reports whether a collection would speed up lookups.
func (s *Store) HasTooManyPacks() bool { return len(s.packs) > maxPackCount }

// Collect deletes the objects that are not live, except in a pack that is mostly live. s must be closed afterwards.
func (s *Store) Collect(isLive func(workspace.Digest) bool) error {
	var err error
	for _, name := range []string{temporaryDir, looseDir} {
		entries, readErr := os.ReadDir(filepath.Join(s.dir, name))
		err = errors.Join(err, readErr)
		for _, entry := range entries {
			digest, _ := hex.DecodeString(entry.Name()) // another name is that of a temporary file
			if len(digest) != digestBytes || !isLive(workspace.Digest(digest)) {
				err = errors.Join(err, os.Remove(filepath.Join(s.dir, name, entry.Name())))
			}
		}
	}
	return errors.Join(err, s.rewritePacks(isLive))
}

func (p *pack) listLiveRows(isLive func(workspace.Digest) bool) (rows []*row, liveBytes int64, _ error) {
	table := p.getTable(maxDirectLookups + 1)
	if table == nil {
		return nil, 0, errDamagedPack
	}
	for index := range p.rowCount {
		if candidate := p.readRow(table, index); isLive(candidate.getDigest()) {
			rows = append(rows, candidate)
			liveBytes += candidate.getLength()
		}
	}
	return rows, liveBytes, nil
}

// rewritePacks copies the live objects of sparse and surplus packs into one, and then deletes those packs.
func (s *Store) rewritePacks(isLive func(workspace.Digest) bool) error {
	writer, err := s.newPackWriter()
	if err != nil {
		return err
	}
	defer writer.discard()
	packs := slices.SortedFunc(
		slices.Values(s.packs),
		func(a, b *pack) int { return cmp.Compare(b.tableOffset, a.tableOffset) },
	)
	var obsolete []*pack
	buffer := make([]byte, maxPackedBytes)
	for rank, p := range packs {
		rows, liveBytes, err := p.listLiveRows(isLive)
		if err != nil {
			return err
		}
		isSurplus := s.HasTooManyPacks() && rank >= maxPackCount/4
		if !isSurplus && liveBytes*100 >= p.tableOffset*minLivePercent {
			continue
		}
		for _, live := range rows {
			content := buffer[:min(uint64(live.getLength()), maxPackedBytes)]
			if _, err := p.file.ReadAt(content, live.getOffset()); err != nil {
				return err
			}
			if err := writer.addObject(live.getDigest(), content); err != nil {
				return err
			}
		}
		obsolete = append(obsolete, p)
	}
	if err := writer.commit(s, true); err != nil {
		return err
	}
	for _, p := range obsolete {
		err = errors.Join(err, os.Remove(p.file.Name()))
	}
	return err
}
