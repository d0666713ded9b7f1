package gitrepo

import (
	"crypto/sha1" //nolint:gosec // the checksum of gitformat-index(5)
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
)

const extensionHeaderSize = 8

// Index is a decoded index. Its methods do not modify it.
type Index struct {
	format ObjectFormat
	// hasCompressedPaths selects version 4. Otherwise the version is 2, or 3 if an entry has extended flags.
	hasCompressedPaths bool
	entries            []indexEntry
	// cacheTree is the TREE extension, which is valid only for these entries.
	cacheTree []byte
	// extensions are the others that do not depend on the position of the entries.
	extensions []byte
	// link is the content of the extension that refers to a shared index, or nil. It is never encoded.
	link []byte
}

type indexEntry struct {
	name string
	// data has the stat data and the object name.
	data          []byte
	flags         uint16 // without extendedFlag
	extendedFlags uint16
}

// DecodeIndex parses the content of an index file. It drops the optional caches that Git rebuilds,
// and joins a split index with the shared index that readShared returns.
func DecodeIndex(content []byte, format ObjectFormat, readShared SharedIndexReader) (*Index, error) {
	index, err := decodeIndexFile(content, format)
	if err == nil && index.link != nil {
		err = index.joinSharedIndex(readShared)
	}
	if err != nil {
		return nil, err
	}
	return index, nil
}

func decodeIndexFile(content []byte, format ObjectFormat) (*Index, error) {
	index := &Index{format: format}
	dataSize := statDataSize + format.hashSize()
	rest, err := parseEntries(content, format, func(name, header []byte) {
		flags := binary.BigEndian.Uint16(header[dataSize:])
		entry := indexEntry{name: string(name), data: header[:dataSize], flags: flags &^ extendedFlag}
		if flags&extendedFlag != 0 {
			entry.extendedFlags = binary.BigEndian.Uint16(header[dataSize+2:])
		}
		index.entries = append(index.entries, entry)
	})
	if err != nil {
		return nil, err
	}
	if len(rest) < format.hashSize() {
		return nil, errTruncatedIndex
	}
	index.hasCompressedPaths = binary.BigEndian.Uint32(content[4:]) == 4
	if err := index.decodeExtensions(rest[:len(rest)-format.hashSize()]); err != nil {
		return nil, err
	}
	return index, nil
}

func (x *Index) decodeExtensions(rest []byte) error {
	for len(rest) > 0 {
		if len(rest) < extensionHeaderSize {
			return errTruncatedIndex
		}
		size := extensionHeaderSize + int64(binary.BigEndian.Uint32(rest[4:]))
		if size > int64(len(rest)) {
			return errTruncatedIndex
		}
		switch signature := string(rest[:4]); {
		case signature == "TREE":
			x.cacheTree = rest[:size]
		case signature == "REUC", signature == "sdir":
			x.extensions = append(x.extensions, rest[:size]...)
		case signature == "link":
			x.link = rest[extensionHeaderSize:size]
		case rest[0] < 'A' || rest[0] > 'Z':
			return fmt.Errorf("the required extension %q is not supported", signature)
		}
		rest = rest[size:]
	}
	return nil
}

// Encode returns the content of the index file.
func (x *Index) Encode() []byte {
	version := uint32(2)
	if x.hasCompressedPaths {
		version = 4
	} else if slices.ContainsFunc(x.entries, func(entry indexEntry) bool { return entry.extendedFlags != 0 }) {
		version = 3
	}
	content := binary.BigEndian.AppendUint32([]byte(indexSignature), version)
	content = binary.BigEndian.AppendUint32(content, uint32(len(x.entries)))
	previousName := ""
	for _, entry := range x.entries {
		content = x.appendEntry(content, entry, previousName)
		previousName = entry.name
	}
	content = append(append(content, x.cacheTree...), x.extensions...)
	if x.format == SHA256 {
		checksum := sha256.Sum256(content)
		return append(content, checksum[:]...)
	}
	checksum := sha1.Sum(content) //nolint:gosec // as above
	return append(content, checksum[:]...)
}

func (x *Index) appendEntry(content []byte, entry indexEntry, previousName string) []byte {
	start := len(content)
	content = append(content, entry.data...)
	if entry.extendedFlags == 0 {
		content = binary.BigEndian.AppendUint16(content, entry.flags)
	} else {
		content = binary.BigEndian.AppendUint16(content, entry.flags|extendedFlag)
		content = binary.BigEndian.AppendUint16(content, entry.extendedFlags)
	}
	if !x.hasCompressedPaths {
		content = append(content, entry.name...)
		return append(content, make([]byte, 8-(len(content)-start)%8)...)
	}
	prefixLength := 0
	for prefixLength < min(len(previousName), len(entry.name)) && previousName[prefixLength] == entry.name[prefixLength] {
		prefixLength++
	}
	content = append(content, encodeOffset(len(previousName)-prefixLength)...)
	return append(append(content, entry.name[prefixLength:]...), 0)
}

// encodeOffset is the inverse of decodeOffset.
func encodeOffset(value int) []byte {
	encoded := []byte{byte(value & 0x7f)}
	for value >>= 7; value > 0; value >>= 7 {
		value--
		encoded = append(encoded, 0x80|byte(value&0x7f))
	}
	slices.Reverse(encoded)
	return encoded
}
