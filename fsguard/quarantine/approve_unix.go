//go:build unix

package quarantine

import "github.com/sluice/sluice/policy/hostenv"

// WriteApproved calls write, which gives the protected path the state approved on the user's behalf.
// Running commands then treat approved as the path's baseline, and do not revert it.
func WriteApproved(host *hostenv.Host, path string, approved Entry, write func() error) error {
	unlock, err := lockJournals(host)
	if err != nil {
		return err
	}
	defer unlock()
	if err := write(); err != nil {
		return err
	}
	clearUnreviewedMarks(host, path, approved)
	return broadcastUpdate(host, "", update{Path: path, Entry: approved})
}
