package filesync

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/sluice/sluice/policy/workspace"
)

// tree is the files of one side, for the duration of one operation.
type tree struct {
	root *os.Root
	// directories has the paths that were found to be directories with no symlink on the way.
	directories sync.Map
}

func openTree(directory string) (*tree, error) {
	root, err := os.OpenRoot(directory)
	return &tree{root: root}, err
}

func (t *tree) close() { _ = t.root.Close() }

// readStatus returns the zero value if name is missing, is a special file or is behind a symlink.
func (t *tree) readStatus(name string) (workspace.Status, error) {
	if isDirectory, err := t.isDirectory(path.Dir(name)); !isDirectory {
		return workspace.Status{}, err
	}
	return workspace.ReadStatus(filepath.Join(t.root.Name(), name))
}

func (t *tree) isDirectory(name string) (bool, error) {
	if _, isKnown := t.directories.Load(name); isKnown || name == "." {
		return true, nil
	}
	status, err := t.readStatus(name)
	if status.Mode.IsDir() {
		t.directories.Store(name, true)
	}
	return status.Mode.IsDir(), err
}

func getKind(status workspace.Status) fileKind {
	switch {
	case !status.Exists() || status.Mode.IsDir():
		return kindAbsent
	case status.Mode&fs.ModeSymlink != 0:
		return kindSymlink
	case status.Mode&0o100 != 0:
		return kindExecutable
	}
	return kindRegular
}

// openContent returns the content of a regular file, or the target of a symlink.
func (t *tree) openContent(name string, kind fileKind) (io.ReadCloser, error) {
	if kind == kindSymlink {
		target, err := t.root.Readlink(name)
		return io.NopCloser(strings.NewReader(target)), err
	}
	file, err := t.openFile(name)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return file, nil
}

var copyBuffers = sync.Pool{New: func() any { return new([maxFrameBytes]byte) }}

// copyAndHash returns the version that content has as a file of the given kind.
func copyAndHash(output io.Writer, content io.Reader, kind fileKind) (version, error) {
	buffer, _ := copyBuffers.Get().(*[maxFrameBytes]byte)
	defer copyBuffers.Put(buffer)
	hash := sha256.New()
	_, err := io.CopyBuffer(io.MultiWriter(output, hash), struct{ io.Reader }{content}, buffer[:])
	return version{Kind: kind, Digest: [sha256.Size]byte(hash.Sum(nil))}, err
}

func (t *tree) hashFile(name string, kind fileKind) (version, error) {
	if kind == kindAbsent {
		return version{}, nil
	}
	content, err := t.openContent(name, kind)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return version{}, nil
	}
	if err != nil {
		return version{}, err
	}
	defer content.Close()
	return copyAndHash(io.Discard, content, kind)
}

func (t *tree) readVersion(name string) (version, error) {
	status, err := t.readStatus(name)
	if err != nil {
		return version{}, err
	}
	return t.hashFile(name, getKind(status))
}

// sendFiles writes one blob for each of changes that is not a deletion.
func (t *tree) sendFiles(output *encoder, changes []fileChange) error {
	for _, change := range changes {
		if !change.After.exists() {
			continue
		}
		content, err := t.openContent(change.Path, change.After.Kind)
		if err == nil {
			err = output.copyContent(content)
			content.Close()
		}
		if err := output.endBlob(err); err != nil {
			return err
		}
	}
	return nil
}

// listFiles returns the files at or under name, ignored or not.
func (t *tree) listFiles(name string) ([]string, error) {
	status, err := t.readStatus(name)
	if err != nil || !status.Mode.IsDir() {
		return []string{name}, err
	}
	var names []string
	err = fs.WalkDir(t.root.FS(), name, func(child string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			names = append(names, child)
		case isGitDirName(entry.Name()):
			return fs.SkipDir
		}
		return nil
	})
	return names, err
}

func (t *tree) isEmpty() bool {
	entries, err := fs.ReadDir(t.root.FS(), ".")
	return err == nil && len(entries) == 0
}
