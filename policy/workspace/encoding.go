package workspace

import (
	"encoding/binary"
	"errors"
	"io/fs"
)

var errTruncated = errors.New("a list of changes is truncated")

// The encoding of a change is the length of the prefix that its path shares with the previous one, the length of the
// rest, the rest, and both entries. An entry is its inode and, unless that is 0, entryBodyBytes more bytes.
// encoding/gob would take longer to start than a small project takes to scan.
const entryBodyBytes = 4 + 3*8 + 1 + len(Digest{})

// AppendChanges appends the encoding of changes to data.
func AppendChanges(data []byte, changes []Change) []byte {
	previous := ""
	for index := range changes {
		path := changes[index].Path
		sharedLength := 0
		for sharedLength < min(len(previous), len(path)) && previous[sharedLength] == path[sharedLength] {
			sharedLength++
		}
		data = binary.AppendUvarint(data, uint64(sharedLength))
		data = binary.AppendUvarint(data, uint64(len(path)-sharedLength))
		data = append(data, path[sharedLength:]...)
		data = appendEntry(appendEntry(data, &changes[index].Before), &changes[index].After)
		previous = path
	}
	return data
}

func appendEntry(data []byte, e *Entry) []byte {
	data = binary.AppendUvarint(data, e.Inode)
	if !e.Exists() {
		return data
	}
	data = binary.LittleEndian.AppendUint32(data, uint32(e.Mode))
	for _, value := range [...]int64{e.Size, e.ModTime, e.ChangeTime} {
		data = binary.LittleEndian.AppendUint64(data, uint64(value))
	}
	return append(append(data, byte(e.Flags)), e.Content[:]...)
}

// decoder consumes data. After a read past its end, it returns zeros.
type decoder struct {
	data        []byte
	isTruncated bool
}

func (d *decoder) readUvarint() uint64 {
	value, size := binary.Uvarint(d.data)
	d.isTruncated = d.isTruncated || size <= 0
	d.data = d.data[max(size, 0):]
	return value
}

func (d *decoder) readBytes(count uint64) []byte {
	if count > uint64(len(d.data)) {
		d.isTruncated = true
		return make([]byte, entryBodyBytes)
	}
	bytes := d.data[:count]
	d.data = d.data[count:]
	return bytes
}

func (d *decoder) readEntry(e *Entry) {
	*e = Entry{Status: Status{Inode: d.readUvarint()}}
	if !e.Exists() {
		return
	}
	body := d.readBytes(uint64(entryBodyBytes))
	e.Mode = fs.FileMode(binary.LittleEndian.Uint32(body))
	e.Size = int64(binary.LittleEndian.Uint64(body[4:]))
	e.ModTime = int64(binary.LittleEndian.Uint64(body[12:]))
	e.ChangeTime = int64(binary.LittleEndian.Uint64(body[20:]))
	e.Flags = Flags(body[28])
	e.Content = Digest(body[29:])
}

// DecodeChanges passes each change that [AppendChanges] encoded in data to visit, which must not keep the pointer.
func DecodeChanges(data []byte, visit func(*Change)) error {
	input := decoder{data: data}
	var change Change
	for len(input.data) > 0 {
		sharedLength := input.readUvarint()
		suffix := input.readBytes(input.readUvarint())
		input.readEntry(&change.Before)
		input.readEntry(&change.After)
		if input.isTruncated || sharedLength > uint64(len(change.Path)) {
			return errTruncated
		}
		change.Path = change.Path[:sharedLength] + string(suffix)
		visit(&change)
	}
	return nil
}
