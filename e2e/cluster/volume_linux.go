package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// provisionerDir is where the controller manager's built-in provisioner creates volumes. The cluster's volumes
// directory is mounted there on every node, so a volume can move between nodes.
const provisionerDir = "/tmp"

const storageClass = `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: shared-directory
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: kubernetes.io/host-path
`

// shareVolumeMounts makes the mounts of LimitVolume propagate to the nodes.
func (c *Cluster) shareVolumeMounts() error {
	dir := filepath.Join(c.Dir, "volumes")
	return errors.Join(unix.Mount(dir, dir, "", unix.MS_BIND, ""), unix.Mount("", dir, "", unix.MS_SHARED, ""))
}

// LimitVolume leaves freeBytes of space on the volume of the claim that matches the label selector.
// The first call for a volume moves its files to a tmpfs, so no pod may be using it.
func (c *Cluster) LimitVolume(namespace, selector string, freeBytes uint64) error {
	dir, err := c.findVolumeDir(namespace, selector)
	if err != nil {
		return err
	}
	var volume, parent unix.Stat_t
	if err := errors.Join(unix.Stat(dir, &volume), unix.Stat(filepath.Dir(dir), &parent)); err != nil {
		return fmt.Errorf("stat %s: %w", dir, err)
	}
	if volume.Dev == parent.Dev {
		if err := moveToTmpfs(dir); err != nil {
			return err
		}
	}
	var usage unix.Statfs_t
	if err := unix.Statfs(dir, &usage); err != nil {
		return fmt.Errorf("statfs %s: %w", dir, err)
	}
	usedBytes := (usage.Blocks - usage.Bfree) * uint64(usage.Bsize)
	return unix.Mount("", dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", usedBytes+freeBytes))
}

func (c *Cluster) findVolumeDir(namespace, selector string) (string, error) {
	name, err := c.RunKubectl("", "get", "persistentvolumeclaims", "--namespace", namespace, "--selector", selector,
		"--output=jsonpath={.items[0].spec.volumeName}")
	if err != nil {
		return "", err
	}
	path, err := c.RunKubectl("", "get", "persistentvolume", name, "--output=jsonpath={.spec.hostPath.path}")
	if err != nil {
		return "", err
	}
	return filepath.Join(c.Dir, "volumes", strings.TrimPrefix(path, provisionerDir)), nil
}

func moveToTmpfs(dir string) error {
	originalDir := dir + ".original"
	if err := errors.Join(os.Rename(dir, originalDir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", dir, err)
	}
	if err := runCommand(newCommand("cp", "--archive", "--no-target-directory", originalDir, dir)); err != nil {
		return err
	}
	return os.RemoveAll(originalDir)
}
