//go:build unix

package view

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// directory lists its backing directory, and the names that lead to deeper grants.
type directory struct {
	fs.File
	view          *View
	path          string
	backing       *os.File // nil if the directory exists only in the sandbox
	implicitNames []string
	entries       []fs.DirEntry // nil until read
}

func (d *directory) ReadDir(n int) ([]fs.DirEntry, error) {
	if d.entries == nil {
		if err := d.readEntries(); err != nil {
			return nil, err
		}
	}
	if n <= 0 {
		n = len(d.entries)
	} else if len(d.entries) == 0 {
		return nil, io.EOF
	}
	n = min(n, len(d.entries))
	part := d.entries[:n:n]
	d.entries = d.entries[n:]
	return part, nil
}

func (d *directory) readEntries() error {
	seen := map[string]bool{}
	d.entries = []fs.DirEntry{}
	if d.backing != nil {
		// Unlike ReadDir, whose entries look their path up again later, this goes by the descriptor.
		infos, err := d.backing.Readdir(0)
		if err != nil {
			return err
		}
		for _, info := range infos {
			d.entries = append(d.entries, fs.FileInfoToDirEntry(info))
			seen[info.Name()] = true
		}
	}
	defer d.view.overlays.close() // the view may be closed already
	for _, name := range slices.DeleteFunc(d.implicitNames, func(name string) bool { return seen[name] }) {
		if f, err := d.view.Open(filepath.Join(d.path, name)); err == nil {
			if info, err := f.Stat(); err == nil {
				d.entries = append(d.entries, fs.FileInfoToDirEntry(renamedFileInfo{info, name}))
			}
			f.Close()
		}
	}
	slices.SortFunc(d.entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return nil
}

type renamedFileInfo struct {
	fs.FileInfo
	name string
}

func (r renamedFileInfo) Name() string { return r.name }
