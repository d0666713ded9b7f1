package sandboxinit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// relayPipeSize is the capacity requested for a relay's pipe.
const relayPipeSize = 256 << 10

// outputFile is a regular file, opened for writing by the caller, that has or can get other writers' content.
// A command could read or truncate that content by opening /proc/self/fd/N, so it gets a pipe instead.
type outputFile struct {
	fd            int
	numbers       []int // the command's descriptors for the file
	path          string
	device, inode uint64
}

// findOutputFiles returns the files among fds that need a relay. The command gets fds[i] as descriptor numbers[i].
func findOutputFiles(numbers, fds []int) ([]outputFile, error) {
	var files []outputFile
	for i, fd := range fds {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return nil, fmt.Errorf("descriptor %d: %w", numbers[i], err)
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil {
			return nil, fmt.Errorf("descriptor %d: %w", numbers[i], err)
		}
		if !isOutput(numbers[i], flags) {
			continue
		}
		// One pipe for each file keeps the order between standard output and standard error.
		index := slices.IndexFunc(files, func(file outputFile) bool { return file.matches(&stat) })
		if index >= 0 {
			files[index].numbers = append(files[index].numbers, numbers[i])
		} else if stat.Size > 0 || flags&unix.O_APPEND != 0 {
			path, _ := os.Readlink(formatProcFDPath(fd)) // a file without a path is not in the sandbox's file tree
			files = append(files, outputFile{fd, []int{numbers[i]}, path, stat.Dev, stat.Ino})
		}
	}
	return files, nil
}

// isOutput reports whether the descriptor is only for writing. With `3<>file` the caller grants reading too.
func isOutput(number, flags int) bool {
	switch flags & unix.O_ACCMODE {
	case unix.O_WRONLY:
		return true
	case unix.O_RDWR:
		return number == unix.Stdout || number == unix.Stderr
	}
	return false
}

func (f outputFile) matches(stat *unix.Stat_t) bool {
	return stat.Dev == f.device && stat.Ino == f.inode
}

// isWritableByPath reports whether the calling thread's file tree has the file on a writable mount.
func (f outputFile) isWritableByPath() bool {
	var stat unix.Stat_t
	return unix.Lstat(f.path, &stat) == nil && f.matches(&stat) && unix.Access(f.path, unix.R_OK|unix.W_OK) == nil
}

// outputRelay copies from a pipe to an output file.
type outputRelay struct {
	pipe    *os.File
	onError func(error)

	mu     sync.Mutex
	file   *os.File
	buffer []byte // as large as the pipe, so that one read empties it and no atomic write is split
	ended  bool
}

// startOutputRelay returns the write end of a pipe that leads to output. The caller closes it.
func (s *server) startOutputRelay(output outputFile, onError func(error)) (int, error) {
	fd, err := unix.FcntlInt(uintptr(output.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("dup", err)
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		unix.Close(fd)
		return -1, os.NewSyscallError("pipe", err)
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, relayPipeSize) // over the user's quota it stays smaller
	// Opening /proc/self/fd/N for reading then fails. It would otherwise take output away, and block forever.
	_ = unix.Fchmod(ends[0], 0o200)
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK)
	relay := &outputRelay{pipe: os.NewFile(uintptr(ends[0]), "pipe"), file: os.NewFile(uintptr(fd), output.path)}
	relay.onError = onError
	s.relayMu.Lock()
	s.relays[relay] = true
	s.relayMu.Unlock()
	go func() {
		relay.copyUntilEnd()
		s.relayMu.Lock()
		defer s.relayMu.Unlock()
		delete(s.relays, relay)
	}()
	return ends[1], nil
}

func (r *outputRelay) copyUntilEnd() {
	defer r.file.Close()
	defer r.pipe.Close()           // after a write error, the command gets EPIPE
	raw, _ := r.pipe.SyscallConn() // fails only for a nil file
	_ = raw.Read(func(fd uintptr) bool {
		for {
			copied, ended := r.copyBufferedData(int(fd))
			if !copied {
				return ended
			}
		}
	})
}

// copyBufferedData copies what the pipe holds now.
func (r *outputRelay) copyBufferedData(pipeFD int) (copied, ended bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return false, true
	}
	capacity, _ := unix.FcntlInt(uintptr(pipeFD), unix.F_GETPIPE_SZ, 0) // the command can change it
	if capacity > len(r.buffer) {
		r.buffer = make([]byte, capacity)
	}
	length, err := unix.Read(pipeFD, r.buffer)
	if errors.Is(err, unix.EAGAIN) {
		return false, false
	}
	if length > 0 {
		_, err = r.file.Write(r.buffer[:length])
	}
	if err != nil {
		r.onError(fmt.Errorf("the command's output is incomplete: %w", err))
	}
	r.ended = err != nil || length == 0
	return !r.ended, r.ended
}

// flushOutputRelays returns when everything that commands have written so far is in the output files.
func (s *server) flushOutputRelays() {
	s.relayMu.Lock()
	defer s.relayMu.Unlock()
	for relay := range s.relays {
		raw, _ := relay.pipe.SyscallConn()                                    // fails only for a nil file
		_ = raw.Control(func(fd uintptr) { relay.copyBufferedData(int(fd)) }) // fails if the relay has ended
	}
}

// relayOutputs replaces, in files, the descriptors of each output that the command cannot write by path anyway.
// The calling thread is in the command's file tree. The caller closes the returned descriptors after the fork.
func (s *server) relayOutputs(c *command, files []uintptr) ([]int, error) {
	reportError := func(err error) {
		<-c.started // an earlier failure would mean that the command never ran
		s.reportFailure(c.id, err)
	}
	var pipes []int
	for _, output := range c.outputs {
		if output.isWritableByPath() {
			continue
		}
		pipe, err := s.startOutputRelay(output, reportError)
		if err != nil {
			return pipes, fmt.Errorf("descriptor %d: %w", output.numbers[0], err)
		}
		pipes = append(pipes, pipe)
		for _, number := range output.numbers {
			files[number] = uintptr(pipe)
		}
	}
	return pipes, nil
}
