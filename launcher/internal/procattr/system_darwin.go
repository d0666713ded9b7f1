package procattr

import (
	"os"
)

func findExecutable() (string, error) { return os.Executable() }
