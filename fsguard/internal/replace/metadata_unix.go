//go:build unix

package replace

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const aclAttribute = "system.posix_acl_access"

// contentAttributes vouch for one inode's content. The kernel removes or recomputes them on a write.
var contentAttributes = []string{"security.capability", "security.ima", "security.evm"}

// CopyMetadata gives the file the owner, group, extended attributes, ACL and mode of source.
// Call it after the last write, since a write clears the set-user-ID and set-group-ID bits.
func (t *Temporary) CopyMetadata(source *os.File) error {
	var status unix.Stat_t
	err := unix.Fstat(int(source.Fd()), &status)
	if err != nil {
		return err
	}
	fd := int(t.Fd())
	mode := uint32(status.Mode) & 0o7777 //nolint:unconvert // Mode has 16 bits on macOS.
	// Only root can set another owner, and only a member can set a group.
	groupErr := unix.Fchown(fd, -1, int(status.Gid))
	if groupErr != nil {
		mode &^= unix.S_ISGID
	}
	ownerErr := unix.Fchown(fd, int(status.Uid), -1)
	if ownerErr != nil {
		mode &^= unix.S_ISUID
	}
	err = copyAttributes(int(source.Fd()), fd)
	if err != nil {
		return err
	}
	return unix.Fchmod(fd, mode)
}

func copyAttributes(sourceFD, targetFD int) error {
	list, err := readSized(func(buffer []byte) (int, error) { return unix.Flistxattr(sourceFD, buffer) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("list extended attributes: %w", err)
	}
	names := strings.FieldsFunc(string(list), func(character rune) bool { return character == 0 })
	for _, name := range names {
		if name == aclAttribute || slices.Contains(contentAttributes, name) {
			continue
		}
		err = copyAttribute(sourceFD, targetFD, name)
		if err != nil {
			return err
		}
	}
	// The ACL comes last, because it can remove the write permission that setting user.* attributes needs.
	if slices.Contains(names, aclAttribute) {
		return copyAttribute(sourceFD, targetFD, aclAttribute)
	}
	// The new file has inherited the directory's default ACL, if there is one.
	err = unix.Fremovexattr(targetFD, aclAttribute)
	if err == nil || errors.Is(err, errNoAttribute) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return fmt.Errorf("remove the inherited ACL: %w", err)
}

func copyAttribute(sourceFD, targetFD int, name string) error {
	value, err := readSized(func(buffer []byte) (int, error) { return unix.Fgetxattr(sourceFD, name, buffer) })
	if err == nil {
		err = unix.Fsetxattr(targetFD, name, value, 0)
	}
	// The system labels each new file itself, and may forbid another label.
	isLabel := strings.HasPrefix(name, "security.") || strings.HasPrefix(name, "com.apple.")
	isForbidden := errors.Is(err, os.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
	if err == nil || (isLabel && isForbidden) {
		return nil
	}
	return fmt.Errorf("copy extended attribute %s: %w", name, err)
}

// readSized calls read with no buffer to get the size, and then with a buffer of that size.
func readSized(read func(buffer []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	size, err = read(buffer)
	if err != nil {
		return nil, err
	}
	return buffer[:size], nil
}
