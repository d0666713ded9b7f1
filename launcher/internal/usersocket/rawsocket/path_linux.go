package rawsocket

import (
	"fmt"
	"os"
)

// getShortPath returns a path of dir that fits in sockaddr_un.
func getShortPath(dir *os.File) string { return fmt.Sprint("/proc/self/fd/", dir.Fd()) }
