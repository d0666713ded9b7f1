package gitrepo

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
)

const nameLengthMask = 0x0fff

var errInvalidSplitIndex = errors.New("the split index does not match its shared index")

// SharedIndexReader returns the content of the file name in the Git directory.
type SharedIndexReader func(name string) ([]byte, error)

// joinSharedIndex adds the entries of the shared index that the link extension names, so that x is no longer split.
func (x *Index) joinSharedIndex(readShared SharedIndexReader) error {
	hashSize := x.format.hashSize()
	if len(x.link) < hashSize {
		return errTruncatedIndex
	}
	if !slices.ContainsFunc(x.link[:hashSize], func(value byte) bool { return value != 0 }) {
		return nil // there is no shared index
	}
	content, err := readShared("sharedindex." + hex.EncodeToString(x.link[:hashSize]))
	if err != nil {
		return err
	}
	shared, err := decodeIndexFile(content, x.format)
	if err != nil {
		return err
	}
	isDeleted, rest, deleteErr := decodeBitmap(x.link[hashSize:], len(shared.entries))
	isReplaced, _, replaceErr := decodeBitmap(rest, len(shared.entries))
	if err := errors.Join(deleteErr, replaceErr); err != nil {
		return err
	}
	var joined []indexEntry
	own := x.entries // the replacements come first, and have no name
	for position, entry := range shared.entries {
		if isReplaced[position] {
			if len(own) == 0 {
				return errInvalidSplitIndex
			}
			replacement := own[0]
			own = own[1:]
			replacement.name = entry.name
			replacement.flags = replacement.flags&^nameLengthMask | entry.flags&nameLengthMask
			entry = replacement
		}
		if !isDeleted[position] {
			joined = append(joined, entry)
		}
	}
	// Of two entries with the same name and stage, the split index's own is kept.
	joined = slices.Concat(own, joined)
	slices.SortStableFunc(joined, compareEntries)
	x.entries = slices.CompactFunc(joined, func(a, b indexEntry) bool { return compareEntries(a, b) == 0 })
	return nil
}

func compareEntries(a, b indexEntry) int {
	return cmp.Or(strings.Compare(a.name, b.name), cmp.Compare(a.flags&stageMask, b.flags&stageMask))
}

// decodeBitmap returns the first bitCount bits of the EWAH bitmap at the start of data, and the data after it.
// Empty data is a bitmap of zeros.
func decodeBitmap(data []byte, bitCount int) (bits []bool, rest []byte, err error) {
	const headerSize, wordSize, wordBits, trailerSize = 8, 8, 64, 4
	bits = make([]bool, bitCount)
	if len(data) == 0 {
		return bits, nil, nil
	}
	if len(data) < headerSize {
		return nil, nil, errTruncatedIndex
	}
	end := headerSize + wordSize*int64(binary.BigEndian.Uint32(data[4:]))
	if end+trailerSize > int64(len(data)) {
		return nil, nil, errTruncatedIndex
	}
	position := 0
	literalCount := uint64(0)
	for words := data[headerSize:end]; len(words) > 0; words = words[wordSize:] {
		word := binary.BigEndian.Uint64(words)
		if literalCount > 0 {
			literalCount--
			for shift := 0; shift < wordBits && position < bitCount; shift++ {
				bits[position] = word>>shift&1 != 0
				position++
			}
			continue
		}
		// A marker has the value of a run in bit 0, its length in words in the next 32, and then a count of literals.
		literalCount = word >> 33
		for runLength := (word >> 1 & 0xffff_ffff) * wordBits; runLength > 0 && position < bitCount; runLength-- {
			bits[position] = word&1 != 0
			position++
		}
	}
	return bits, data[end+trailerSize:], nil
}
