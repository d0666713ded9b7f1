package objects

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/policy/workspace"
)

const (
	// maxPackedBytes is the size from which an object gets its own file, which may share blocks with its source.
	maxPackedBytes = 1 << 20
	// minPackObjects is the size of a batch from which one pack is quicker to write than a file for each object.
	minPackObjects = 64
)

var bufferPool = sync.Pool{New: func() any { return new(make([]byte, maxPackedBytes)) }}

// Source is an open file.
type Source interface {
	io.Reader
	Fd() uintptr
}

// Batch adds objects to a store. Its Add methods are safe for concurrent use.
type Batch struct {
	store *Store
	// AddedBytes is the size of the objects that were not stored before.
	AddedBytes atomic.Int64

	mu     sync.Mutex
	writer *packWriter // nil for a small batch
}

// NewBatch returns a batch for about objectCount objects. The caller must call Commit or Discard.
func (s *Store) NewBatch(objectCount int) (_ *Batch, err error) {
	b := &Batch{store: s}
	if objectCount >= minPackObjects {
		b.writer, err = s.newPackWriter()
	}
	return b, err
}

// AddBytes stores content.
func (b *Batch) AddBytes(content []byte) (workspace.Digest, error) {
	digest := workspace.Digest(sha256.Sum256(content))
	if b.writer != nil {
		if b.store.findPacked(digest) != nil {
			return digest, nil
		}
		b.AddedBytes.Add(int64(len(content)))
		b.mu.Lock()
		defer b.mu.Unlock()
		return digest, b.writer.addObject(digest, content)
	}
	if b.store.hasObject(digest) {
		return digest, nil
	}
	return b.addLoose(func(file *os.File) (workspace.Digest, error) {
		_, err := file.Write(content)
		return digest, err
	})
}

// AddFile stores the content of source, which is a regular file of about size bytes. It reads no more than that.
// If source grows meanwhile, its status has changed, and the next scan reports it.
func (b *Batch) AddFile(source Source, size int64) (workspace.Digest, error) {
	if size < maxPackedBytes {
		buffer := bufferPool.Get().(*[]byte)
		defer bufferPool.Put(buffer)
		length, err := io.ReadFull(source, (*buffer)[:size])
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
			return workspace.Digest{}, err
		}
		return b.AddBytes((*buffer)[:length])
	}
	return b.addLoose(func(file *os.File) (workspace.Digest, error) {
		if cloneFile(file, source) == nil { // the clone is hashed, because a command cannot change it
			return copyAndHash(io.Discard, file)
		}
		return copyAndHash(file, io.LimitReader(source, size))
	})
}

func (b *Batch) addLoose(writeContent func(*os.File) (workspace.Digest, error)) (workspace.Digest, error) {
	file, err := os.CreateTemp(filepath.Join(b.store.dir, temporaryDir), "object")
	if err != nil {
		return workspace.Digest{}, err
	}
	digest, err := writeContent(file)
	size, _ := file.Seek(0, io.SeekCurrent) // it only schedules a collection
	err = errors.Join(err, file.Close())
	if err == nil && !b.store.hasObject(digest) {
		b.AddedBytes.Add(size)
		err = os.Rename(file.Name(), b.store.getLoosePath(digest))
		if err == nil {
			return digest, nil
		}
	}
	return digest, errors.Join(err, os.Remove(file.Name()))
}

// Commit makes the batch's objects readable.
func (b *Batch) Commit() error {
	if b.writer == nil {
		return nil
	}
	return b.writer.commit(b.store, false)
}

// Discard drops the objects that are not yet readable.
func (b *Batch) Discard() {
	if b.writer != nil {
		b.writer.discard()
	}
}
