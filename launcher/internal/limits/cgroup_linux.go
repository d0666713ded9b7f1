package limits

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// threadAllowance is added to the process limit for pids.max, which also counts threads. The sum bounds
	// the tasks that a command can create between two samples.
	threadAllowance = 4096
	// maxTaskCount is PID_MAX_LIMIT, the highest value that pids.max accepts.
	maxTaskCount = 1 << 22
)

// Cgroup is the cgroup v2 of one command.
type Cgroup struct {
	directory string
	// processFile is cgroup.procs. It is opened early, because AddProcess is called inside the command's file tree.
	processFile *os.File
}

// CreateCgroup creates a cgroup in parent, which is a result of [FindCgroupParent].
func CreateCgroup(parent string, limits Limits) (*Cgroup, error) {
	directory, err := os.MkdirTemp(parent, "sluice-")
	if err != nil {
		return nil, err
	}
	cgroup := &Cgroup{directory: directory}
	err = cgroup.writeLimits(limits)
	if err == nil {
		cgroup.processFile, err = cgroup.openFile("cgroup.procs")
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(directory))
	}
	return cgroup, nil
}

func (c *Cgroup) writeLimits(limits Limits) error {
	if limits.ProcessCount > 0 {
		if err := c.writeValue("pids.max", min(limits.ProcessCount+threadAllowance, maxTaskCount)); err != nil {
			return err
		}
	}
	if limits.MemoryBytes == 0 {
		return nil
	}
	// With swap, a command at its limit would be swapped out instead of killed.
	if err := c.writeValue("memory.swap.max", 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(c.writeValue("memory.max", limits.MemoryBytes), c.writeValue("memory.oom.group", 1))
}

func (c *Cgroup) openFile(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(c.directory, name), os.O_WRONLY, 0)
}

func (c *Cgroup) writeValue(name string, value int64) error {
	file, err := c.openFile(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(strconv.FormatInt(value, 10))
	return err
}

// readValue returns the number after key in the file name, or its first word if key is "". It returns 0 if absent.
func (c *Cgroup) readValue(name, key string) int64 {
	fields := readFields(c.directory, name)
	index := slices.Index(fields, key) + 1
	if index >= len(fields) || (index == 0 && key != "") {
		return 0
	}
	value, _ := strconv.ParseInt(fields[index], 10, 64) // the kernel writes a number
	return value
}

// AddProcess moves the process pid, with its threads, into the cgroup.
func (c *Cgroup) AddProcess(pid int) error {
	_, err := c.processFile.WriteString(strconv.Itoa(pid))
	return err
}

// ListProcesses returns the ids of the cgroup's processes, in the caller's pid namespace.
func (c *Cgroup) ListProcesses() map[int]bool {
	pids := map[int]bool{}
	for _, field := range readFields(c.directory, "cgroup.procs") {
		if pid, err := strconv.Atoi(field); err == nil {
			pids[pid] = true
		}
	}
	return pids
}

// IsOutOfMemory reports whether an allocation failed at this cgroup's limit, rather than at the host's.
func (c *Cgroup) IsOutOfMemory() bool { return c.readValue("memory.events", "oom") > 0 }

// ReadMemoryPeak returns the highest usage in bytes. It returns 0 before Linux 5.19.
func (c *Cgroup) ReadMemoryPeak() int64 { return c.readValue("memory.peak", "") }

// Kill atomically sends SIGKILL to every process. It fails before Linux 5.14.
func (c *Cgroup) Kill() error { return c.writeValue("cgroup.kill", 1) }

// Remove deletes the cgroup. It fails with EBUSY, and can be retried, while a process is still exiting.
func (c *Cgroup) Remove() error {
	c.processFile.Close()
	return os.Remove(c.directory)
}
