package nofollow

import "golang.org/x/sys/unix"

// Exchange atomically swaps path with otherName in the same directory.
func Exchange(path, otherName string) error {
	return withParent("exchange", path, func(directory int, name string) error {
		return unix.Renameat2(directory, name, directory, otherName, unix.RENAME_EXCHANGE)
	})
}
