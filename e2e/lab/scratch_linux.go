package lab

// GetScratchDir returns a directory on disk that is removed when the lab ends. Only root can enter it.
func (l *Lab) GetScratchDir() string { return l.scratch }
