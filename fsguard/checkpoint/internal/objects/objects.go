// Package objects stores content under its SHA-256. An object is a file named for its digest or, if it was added
// with many others, part of a pack. Both appear by rename, so a kill leaves no partial object.
// The caller serializes all writes to one directory.
package objects

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

// The subdirectories of a store.
const (
	looseDir     = "objects"
	packsDir     = "packs"
	temporaryDir = "tmp"
)

// Store is an open object directory. Its read methods are safe for concurrent use.
type Store struct {
	dir   string
	packs []*pack
}

// Open opens the store in dir. A pack that another process adds later is not visible.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir}
	entries, err := os.ReadDir(filepath.Join(dir, packsDir))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
		for _, name := range []string{looseDir, temporaryDir, packsDir} {
			err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o700))
		}
	}
	for _, entry := range entries {
		opened, openErr := openPack(filepath.Join(dir, packsDir, entry.Name()))
		if openErr == nil {
			s.packs = append(s.packs, opened)
		} else if !errors.Is(openErr, errDamagedPack) { // reading one of its objects reports that
			err = errors.Join(err, openErr)
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the packs.
func (s *Store) Close() {
	for _, p := range s.packs {
		p.file.Close()
	}
}

func (s *Store) getLoosePath(digest workspace.Digest) string {
	return filepath.Join(s.dir, looseDir, hex.EncodeToString(digest[:]))
}

func (s *Store) findPacked(digest workspace.Digest) *io.SectionReader {
	for _, p := range s.packs {
		if section := p.findObject(digest); section != nil {
			return section
		}
	}
	return nil
}

func (s *Store) hasObject(digest workspace.Digest) bool {
	return s.findPacked(digest) != nil || pathutil.Exists(s.getLoosePath(digest))
}

// CopyObject writes the object to destination. It returns an error, perhaps after writing, if the object is damaged.
func (s *Store) CopyObject(destination io.Writer, digest workspace.Digest) error {
	var source io.Reader
	if section := s.findPacked(digest); section != nil {
		source = section
	} else {
		file, err := os.Open(s.getLoosePath(digest))
		if err != nil {
			return fmt.Errorf("read the stored content: %w", err)
		}
		defer file.Close()
		source = file
	}
	actual, err := copyAndHash(destination, source)
	if err == nil && actual != digest {
		err = fmt.Errorf("the stored content %x is damaged", digest)
	}
	return err
}

func copyAndHash(destination io.Writer, source io.Reader) (workspace.Digest, error) {
	hash := sha256.New()
	buffer := bufferPool.Get().(*[]byte)
	defer bufferPool.Put(buffer)
	_, err := io.CopyBuffer(io.MultiWriter(destination, hash), struct{ io.Reader }{source}, *buffer)
	return workspace.Digest(hash.Sum(nil)), err
}

// Delete removes the store in dir.
func Delete(dir string) (err error) {
	for _, name := range []string{packsDir, looseDir, temporaryDir} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}
