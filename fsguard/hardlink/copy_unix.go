//go:build unix

package hardlink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/replace"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	temporaryPrefix = ".sluice-unshare-"
	// copyWorkerCount exceeds the usual core count, since concurrent fsync calls share a journal commit.
	copyWorkerCount = 8
)

func removeLeftover(path string) {
	directory, err := replace.OpenDirectory(filepath.Dir(path))
	if err != nil {
		return
	}
	defer directory.Close()
	_ = unix.Unlinkat(int(directory.Fd()), filepath.Base(path), 0) // a leftover that stays fails the last pass
}

// copyFiles replaces each of files with a private copy, and stops at the first error.
func copyFiles(ctx context.Context, files []linkedFile, progress *progress) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var nextIndex atomic.Int64
	var workers sync.WaitGroup
	for range copyWorkerCount {
		workers.Go(func() {
			for ctx.Err() == nil {
				index := int(nextIndex.Add(1)) - 1
				if index >= len(files) {
					return
				}
				err := copyFile(files[index])
				// The next pass sees what another process has put there.
				if err != nil && !isGone(err) && !errors.Is(err, replace.ErrChanged) {
					cancel(explainCopyError(files, files[index].path, err))
				}
				progress.addCopied()
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

func copyFile(file linkedFile) error {
	directory, err := replace.OpenDirectory(filepath.Dir(file.path))
	if err != nil {
		return err
	}
	defer directory.Close()
	source, err := replace.Open(file.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return err
	}
	defer source.Close()
	var status unix.Stat_t
	err = unix.Fstat(int(source.Fd()), &status)
	if err != nil {
		return err
	}
	if getFileID(&status) != file.id || status.Nlink < 2 || status.Mode&unix.S_IFMT != unix.S_IFREG {
		return replace.ErrChanged
	}
	temporary, err := replace.CreateTemporary(directory, temporaryPrefix)
	if err != nil {
		return err
	}
	defer temporary.Remove()
	// On Linux this is copy_file_range, which makes a reflink where the file system can.
	_, err = io.Copy(temporary.File, source)
	if err != nil {
		return err
	}
	err = temporary.CopyMetadata(source)
	if err != nil {
		return err
	}
	err = temporary.CopyTimes(&status)
	if err != nil {
		return err
	}
	if file.isGitData {
		err = temporary.Sync()
		if err != nil {
			return err
		}
	}
	return temporary.ReplaceIfUnchanged(filepath.Base(file.path), &status)
}

func explainCopyError(files []linkedFile, path string, err error) error {
	hint := "make the file readable and its directory writable"
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		var byteCount int64
		for _, file := range files {
			byteCount += file.size
		}
		hint = fmt.Sprintf("free up to %d MiB on that file system", byteCount>>20+1)
	}
	errno, isErrno := errors.AsType[unix.Errno](err)
	if isErrno {
		err = errno // the wrapping errors name descriptors and temporary files
	}
	return &textutil.HintError{
		Err:  fmt.Errorf("cannot replace %s, which is hard-linked outside the project, with a copy: %w", path, err),
		Hint: hint + ", or make the directory read-only for the command with --ro",
	}
}
