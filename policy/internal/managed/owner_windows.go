package managed

import (
	"io/fs"

	"github.com/sluice/sluice/policy/hostenv"
)

// isOwnedByRoot rejects every file, because Windows has no root.
func isOwnedByRoot(*hostenv.Host, fs.FileInfo) bool { return false }
