package supervisor

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestOutputLogKeepsTheEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "output")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	log := outputLog{file: file}
	var written []byte
	for index := range 20 {
		chunk := bytes.Repeat([]byte{byte(index)}, 1<<20)
		written = append(written, chunk...)
		_, _ = log.Write(chunk) // it cannot fail
	}
	log.close()
	var read []byte
	for chunk, offset := log.readFrom(t.Context(), 0); len(chunk) > 0; chunk, offset = log.readFrom(t.Context(), offset) {
		read = append(read, chunk...)
	}
	if len(read) < maxOutputBytes || len(read) == len(written) || !bytes.HasSuffix(written, read) {
		t.Errorf("read %d of %d bytes, expected a suffix of at least %d", len(read), len(written), maxOutputBytes)
	}
	if saved, _ := os.ReadFile(path); !bytes.Equal(saved, read) {
		t.Errorf("the file has %d bytes, expected %d", len(saved), len(read))
	}
}
