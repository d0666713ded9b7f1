package quarantine

import "github.com/sluice/sluice/policy/hostenv"

// WriteApproved only calls write, since no command runs on Windows.
func WriteApproved(_ *hostenv.Host, _ string, _ Entry, write func() error) error { return write() }
