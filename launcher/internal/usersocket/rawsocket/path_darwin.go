package rawsocket

import "os"

func getShortPath(dir *os.File) string { return dir.Name() }
