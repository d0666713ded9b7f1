package gitrepo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// Constants of gitformat-index(5).
const (
	indexSignature  = "DIRC"
	gitlinkMode     = 0o160000
	indexHeaderSize = 12
	statDataSize    = 40
	modeOffset      = 24
	extendedFlag    = 0x4000
)

const (
	// IndexFile is the name of the index in a Git directory.
	IndexFile = "index"
	// MaxIndexBytes bounds the size of an index that is read.
	MaxIndexBytes = 1 << 30
)

var errTruncatedIndex = errors.New("the index is truncated")

// ObjectFormat is the hash function of a repository, as extensions.objectFormat names it.
type ObjectFormat string

// The object formats. An empty value means SHA1.
const (
	SHA1   ObjectFormat = "sha1"
	SHA256 ObjectFormat = "sha256"
)

func (f ObjectFormat) hashSize() int {
	if f == SHA256 {
		return 32
	}
	return 20
}

// ListGitlinks returns the paths, relative to the work tree, of the submodule entries in the index of gitDir.
func ListGitlinks(gitDir string, format ObjectFormat) ([]string, error) {
	var gitlinks []string
	hasReplacedGitlink := false
	err := visitIndexFile(filepath.Join(gitDir, IndexFile), format, func(name []byte, mode uint32) {
		switch {
		case mode != gitlinkMode:
		case len(name) == 0: // in a split index, the name is in the shared file
			hasReplacedGitlink = true
		default:
			gitlinks = append(gitlinks, string(name))
		}
	})
	entries, _ := os.ReadDir(gitDir) // reading the index has reported any error
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "sharedindex.") {
			continue
		}
		err = errors.Join(err, visitIndexFile(filepath.Join(gitDir, entry.Name()), format, func(name []byte, mode uint32) {
			if mode == gitlinkMode || hasReplacedGitlink {
				gitlinks = append(gitlinks, string(name))
			}
		}))
	}
	return gitlinks, err
}

// VisitIndex calls visit with the path of each entry in the index of gitDir. The slice is reused between calls.
func VisitIndex(gitDir string, format ObjectFormat, visit func(name []byte)) error {
	return visitIndexFile(filepath.Join(gitDir, IndexFile), format, func(name []byte, _ uint32) { visit(name) })
}

func visitIndexFile(path string, format ObjectFormat, visit func(name []byte, mode uint32)) error {
	content, err := pathutil.ReadRegularFile(path, MaxIndexBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = parseIndex(content, format, visit)
	}
	if err != nil {
		return fmt.Errorf("read the Git index %s: %w", path, err)
	}
	return nil
}

func parseIndex(content []byte, format ObjectFormat, visit func(name []byte, mode uint32)) error {
	_, err := parseEntries(content, format, func(name, header []byte) {
		visit(name, binary.BigEndian.Uint32(header[modeOffset:]))
	})
	return err
}

// parseEntries calls visit with the path of each entry and the fields before it. It returns what follows the entries.
func parseEntries(content []byte, format ObjectFormat, visit func(name, header []byte)) ([]byte, error) {
	if len(content) < indexHeaderSize || string(content[:4]) != indexSignature {
		return nil, errors.New("the signature is not DIRC")
	}
	version := binary.BigEndian.Uint32(content[4:])
	if version < 2 || version > 4 {
		return nil, fmt.Errorf("version %d is not supported", version)
	}
	var name []byte
	rest := content[indexHeaderSize:]
	for range binary.BigEndian.Uint32(content[8:]) {
		nameOffset := statDataSize + format.hashSize() + 2
		if len(rest) < nameOffset+2 {
			return nil, errTruncatedIndex
		}
		if binary.BigEndian.Uint16(rest[nameOffset-2:])&extendedFlag != 0 {
			nameOffset += 2
		}
		header := rest[:nameOffset]
		prefixLength := 0
		if version == 4 {
			strippedLength, size := decodeOffset(rest[nameOffset:])
			prefixLength = max(len(name)-strippedLength, 0)
			nameOffset += size
		}
		suffixLength := bytes.IndexByte(rest[nameOffset:], 0)
		if suffixLength < 0 {
			return nil, errTruncatedIndex
		}
		name = append(name[:prefixLength], rest[nameOffset:nameOffset+suffixLength]...)
		visit(name, header)
		entrySize := nameOffset + suffixLength + 1
		if version < 4 {
			entrySize = (entrySize + 7) &^ 7
		}
		rest = rest[min(entrySize, len(rest)):]
	}
	return rest, nil
}

// decodeOffset reads the variable-width integer of gitformat-pack(5), "offset encoding".
func decodeOffset(data []byte) (value, size int) {
	const maxSize = 4 // enough for the length of any path
	for size < min(len(data), maxSize) {
		current := data[size]
		size++
		value = value<<7 | int(current&0x7f)
		if current&0x80 == 0 {
			break
		}
		value++
	}
	return value, size
}
