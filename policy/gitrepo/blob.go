package gitrepo

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
)

// ObjectID is the hash that names an object, in binary.
type ObjectID string

// ComputeBlobID returns the id that content has in a repository of format f.
func (f ObjectFormat) ComputeBlobID(content []byte) ObjectID {
	hash := sha1.New()
	if f == SHA256 {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return ObjectID(hash.Sum(nil))
}

// ListStagedBlobs returns the object of each path in the content of an index file. For a split index it returns only
// the entries that the file itself names.
func ListStagedBlobs(content []byte, format ObjectFormat) (map[string]ObjectID, error) {
	blobs := map[string]ObjectID{}
	_, err := parseEntries(content, format, func(name, header []byte) {
		blobs[string(name)] = ObjectID(header[statDataSize:][:format.hashSize()])
	})
	return blobs, err
}
