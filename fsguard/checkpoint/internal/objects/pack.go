package objects

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"github.com/sluice/sluice/policy/workspace"
)

// A pack is the objects' bytes, a table of rows sorted by digest, the number of rows in 8 bytes, and packTrailer.
// A row is a digest, an offset and a length.
const (
	packTrailer  = "sluice-pack 1\n"
	digestBytes  = len(workspace.Digest{})
	rowBytes     = digestBytes + 8 + 8
	trailerBytes = 8 + len(packTrailer)
	// maxDirectLookups is the number of searches in the file after which reading the whole table is quicker.
	maxDirectLookups = 32
)

var errDamagedPack = errors.New("the pack is damaged")

type row [rowBytes]byte

func (r *row) getDigest() workspace.Digest { return workspace.Digest(r[:digestBytes]) }
func (r *row) getOffset() int64            { return int64(binary.BigEndian.Uint64(r[digestBytes:])) }
func (r *row) getLength() int64            { return int64(binary.BigEndian.Uint64(r[digestBytes+8:])) }

type pack struct {
	file        *os.File
	tableOffset int64
	rowCount    int

	mu          sync.Mutex
	lookupCount int
	table       []byte // nil until it has been read
}

func openPack(path string) (*pack, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	trailer := make([]byte, trailerBytes)
	end, err := file.Seek(-int64(trailerBytes), io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, trailer)
	}
	rowCount := binary.BigEndian.Uint64(trailer)
	if err != nil || string(trailer[8:]) != packTrailer || rowCount > uint64(end)/uint64(rowBytes) {
		file.Close()
		return nil, errDamagedPack
	}
	return &pack{file: file, tableOffset: end - int64(rowCount)*int64(rowBytes), rowCount: int(rowCount)}, nil
}

// readRow returns a row of zeros after a read error, which no digest matches.
func (p *pack) readRow(table []byte, index int) *row {
	if table != nil {
		return (*row)(table[index*rowBytes:])
	}
	var read row
	_, _ = p.file.ReadAt(read[:], p.tableOffset+int64(index*rowBytes))
	return &read
}

// getTable returns nil while lookupCount more searches are too few to read the table for.
func (p *pack) getTable(lookupCount int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookupCount += lookupCount
	if p.table == nil && p.lookupCount > maxDirectLookups {
		table := make([]byte, p.rowCount*rowBytes)
		if _, err := p.file.ReadAt(table, p.tableOffset); err == nil {
			p.table = table
		}
	}
	return p.table
}

func (p *pack) findObject(digest workspace.Digest) *io.SectionReader {
	table := p.getTable(1)
	index, isFound := sort.Find(p.rowCount, func(index int) int {
		return bytes.Compare(digest[:], p.readRow(table, index)[:digestBytes])
	})
	if !isFound {
		return nil
	}
	found := p.readRow(table, index)
	return io.NewSectionReader(p.file, found.getOffset(), found.getLength())
}

// packWriter writes a pack under a temporary name.
type packWriter struct {
	file   *os.File
	output *bufio.Writer
	size   int64
	rows   []row
	added  map[workspace.Digest]bool
}

func (s *Store) newPackWriter() (*packWriter, error) {
	file, err := os.CreateTemp(filepath.Join(s.dir, temporaryDir), "pack")
	if err != nil {
		return nil, err
	}
	return &packWriter{file: file, output: bufio.NewWriterSize(file, 1<<20), added: map[workspace.Digest]bool{}}, nil
}

func (w *packWriter) addObject(digest workspace.Digest, content []byte) error {
	if w.added[digest] {
		return nil
	}
	w.added[digest] = true
	var added row
	copy(added[:], digest[:])
	binary.BigEndian.PutUint64(added[digestBytes:], uint64(w.size))
	binary.BigEndian.PutUint64(added[digestBytes+8:], uint64(len(content)))
	w.rows = append(w.rows, added)
	w.size += int64(len(content))
	_, err := w.output.Write(content)
	return err
}

// commit adds the pack to s, unless it is empty. With isDurable it survives a power failure.
func (w *packWriter) commit(s *Store, isDurable bool) error {
	defer w.discard()
	if len(w.rows) == 0 {
		return nil
	}
	slices.SortFunc(w.rows, func(a, b row) int { return bytes.Compare(a[:], b[:]) })
	for index := range w.rows {
		_, _ = w.output.Write(w.rows[index][:]) // Flush returns the error
	}
	_, _ = w.output.Write(append(binary.BigEndian.AppendUint64(nil, uint64(len(w.rows))), packTrailer...))
	err := w.output.Flush()
	if err == nil && isDurable {
		err = w.file.Sync()
	}
	path := filepath.Join(s.dir, packsDir, rand.Text())
	if err == nil {
		err = os.Rename(w.file.Name(), path)
	}
	if err != nil {
		return err
	}
	opened, err := openPack(path)
	if err == nil {
		s.packs = append(s.packs, opened)
	}
	return err
}

func (w *packWriter) discard() {
	w.file.Close()
	_ = os.Remove(w.file.Name()) // it is gone after a commit
}
