package namespaces

import (
	"errors"
	"syscall"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/launcher/internal/ipc"
)

// monitoredCommand executes a quarantine monitor's requests for one command.
type monitoredCommand struct {
	owner     *Backend
	commandID int
}

func (c *monitoredCommand) adjustMounts(mounts mount.Adjustment, fds ...int) error {
	request := ipc.Request{Adjust: &ipc.Adjust{CommandID: c.commandID, Mounts: mounts}}
	_, err := c.owner.init.roundTrip(request, fds...)
	if errors.Is(err, backend.ErrClosed) {
		return nil
	}
	return err
}

func (c *monitoredCommand) Unmount(paths []string) error {
	return c.adjustMounts(mount.Adjustment{Unmount: paths})
}

func (c *monitoredCommand) MountReadOnly(path string) error {
	return c.adjustMounts(mount.Adjustment{ReadOnly: []string{path}})
}

func (c *monitoredCommand) MountSymlink(path, target string) error {
	return c.adjustMounts(mount.Adjustment{Redirects: map[string]string{path: target}})
}

func (c *monitoredCommand) Retain(fd int) {
	_ = c.adjustMounts(mount.Adjustment{}, fd) // without it, exiting only takes longer
}

func (c *monitoredCommand) Kill() { c.owner.SignalAll(syscall.SIGKILL) }
