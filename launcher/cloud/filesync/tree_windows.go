package filesync

import "os"

func (t *tree) openFile(name string) (*os.File, error) { return t.root.Open(name) }
