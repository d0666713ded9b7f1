//go:build unix

package procattr

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// apply changes this process. On Linux the nice value is the calling thread's.
func (c Changes) apply() error {
	if c.SetUmask {
		unix.Umask(c.Umask)
	}
	if c.SetNice {
		if err := unix.Setpriority(unix.PRIO_PROCESS, 0, c.Nice); err != nil {
			return fmt.Errorf("set the nice value to %d: %w", c.Nice, err)
		}
	}
	for _, limit := range c.Limits {
		if err := unix.Setrlimit(limit.Resource, &unix.Rlimit{Cur: limit.Soft, Max: limit.Hard}); err != nil {
			return fmt.Errorf("set %s to %d (hard limit %d): %w", limit.Name, limit.Soft, limit.Hard, err)
		}
	}
	return nil
}
