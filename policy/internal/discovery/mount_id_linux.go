package discovery

import "golang.org/x/sys/unix"

// isSameMount reports whether both paths exist on one mount, which a hard link between them requires.
func isSameMount(first, second string) bool {
	var firstStat, secondStat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, first, 0, unix.STATX_MNT_ID, &firstStat) != nil ||
		unix.Statx(unix.AT_FDCWD, second, 0, unix.STATX_MNT_ID, &secondStat) != nil {
		return false
	}
	// Btrfs subvolumes share a mount and differ in the device.
	return firstStat.Mnt_id == secondStat.Mnt_id &&
		firstStat.Dev_major == secondStat.Dev_major && firstStat.Dev_minor == secondStat.Dev_minor
}
