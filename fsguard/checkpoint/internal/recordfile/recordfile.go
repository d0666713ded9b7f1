// Package recordfile stores checksummed records in a file that only grows, or is replaced whole.
// A record that a kill or a full disk has truncated is skipped, and those after it stay readable.
// The caller serializes all access to one file.
package recordfile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
)

// A file is header and a random marker. A record is the marker, the payload's length and CRC-32, and the payload.
// The marker is random so that no file name in a payload can pass for a record.
const (
	headerPrefix = "sluice-checkpoints "
	header       = headerPrefix + "1\n"
	markerBytes  = 8
	frameBytes   = markerBytes + 4 + crc32.Size
)

// ErrNewerVersion means that a later release wrote the file.
var ErrNewerVersion = errors.New("it was written by a newer version of sluice")

// File is the record file at Path. It is opened, or created, on first use.
type File struct {
	Path string

	file   *os.File
	info   fs.FileInfo
	marker []byte
	// offset is the end of what has been read or appended.
	offset int64
}

// reopen reports whether the file is new to f, because another process has replaced it or f has not opened it yet.
func (f *File) reopen() (isNew bool, size int64, err error) {
	info, err := os.Stat(f.Path)
	if err == nil && f.file != nil && os.SameFile(info, f.info) {
		return false, info.Size(), nil
	}
	if err == nil {
		err = f.open()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = f.Replace()
	}
	if err != nil {
		return true, 0, err
	}
	f.offset = int64(len(header) + markerBytes)
	return true, f.info.Size(), nil
}

// open returns fs.ErrNotExist for a file without a header, which a power failure can leave.
func (f *File) open() (err error) {
	f.Close()
	file, err := os.OpenFile(f.Path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	start := make([]byte, len(header)+markerBytes)
	_, err = io.ReadFull(file, start)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = fs.ErrNotExist
	case err != nil:
	case !bytes.HasPrefix(start, []byte(headerPrefix)):
		err = fs.ErrNotExist
	case !bytes.HasPrefix(start, []byte(header)):
		err = fmt.Errorf("%s: %w", f.Path, ErrNewerVersion)
	default:
		f.info, err = file.Stat()
	}
	if err != nil {
		file.Close()
		return err
	}
	f.file = file
	f.marker = start[len(header):]
	return nil
}

// ReadNew returns the records that f has neither read nor appended. If isRestart is set, they are all of the file's.
func (f *File) ReadNew() (records [][]byte, isRestart bool, err error) {
	isRestart, size, err := f.reopen()
	if err != nil || size <= f.offset {
		return nil, isRestart, err
	}
	data := make([]byte, size-f.offset)
	if _, err := f.file.ReadAt(data, f.offset); err != nil {
		f.Close()
		return nil, isRestart, err
	}
	f.offset = size
	for {
		start := bytes.Index(data, f.marker)
		if start < 0 || len(data)-start < frameBytes {
			return records, isRestart, nil
		}
		data = data[start+markerBytes:]
		length := uint64(binary.BigEndian.Uint32(data))
		payload := data[frameBytes-markerBytes:]
		if length <= uint64(len(payload)) && crc32.ChecksumIEEE(payload[:length]) == binary.BigEndian.Uint32(data[4:]) {
			records = append(records, payload[:length])
			data = payload[length:]
		}
	}
}

// ReadAll returns every record.
func (f *File) ReadAll() ([][]byte, error) {
	f.Close()
	records, _, err := f.ReadNew()
	return records, err
}

func appendFrames(data, marker []byte, records [][]byte) []byte {
	for _, record := range records {
		data = binary.BigEndian.AppendUint32(append(data, marker...), uint32(len(record)))
		data = append(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(record)), record...)
	}
	return data
}

// Append adds records with one write. ReadNew does not return them, or any unread ones before them.
func (f *File) Append(records ...[]byte) error {
	_, size, err := f.reopen()
	if err != nil {
		return err
	}
	length, err := f.file.Write(appendFrames(nil, f.marker, records))
	f.offset = size + int64(length)
	return err
}

// Replace atomically makes records the file's only content.
func (f *File) Replace(records ...[]byte) error {
	marker := make([]byte, markerBytes)
	_, _ = rand.Read(marker) // it never fails
	data := appendFrames(append([]byte(header), marker...), marker, records)
	temporaryPath := f.Path + ".new"
	err := os.WriteFile(temporaryPath, data, 0o600)
	if err == nil {
		err = os.Rename(temporaryPath, f.Path)
	}
	if err != nil {
		_ = os.Remove(temporaryPath) // the next attempt overwrites it
		return err
	}
	f.offset = int64(len(data))
	return f.open()
}

// Size returns the number of bytes that f has read or written.
func (f *File) Size() int64 { return f.offset }

// Close closes the file. The next use opens it again.
func (f *File) Close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}
