package quarantine

import (
	"crypto/sha256"
	"errors"
	"io/fs"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
)

// List returns nothing, since no command runs on Windows.
func List(*hostenv.Host, string) ([]*Record, error) { return nil, nil }

// Recover does nothing, since no command runs on Windows.
func Recover(*policy.Policy, Reporter) error { return nil }

// MarkShown is not supported.
func MarkShown(*hostenv.Host, []*Record) error { return errors.ErrUnsupported }

// Apply is not supported.
func Apply(*policy.Policy, []*Record) ([]string, error) { return nil, errors.ErrUnsupported }

// Discard is not supported.
func Discard(*hostenv.Host, []*Record) error { return errors.ErrUnsupported }

// Coverage is empty, since no command runs on Windows.
type Coverage struct{}

// LoadCoverage returns an empty Coverage.
func LoadCoverage(*hostenv.Host) Coverage { return Coverage{} }

// IsUnchecked reports false.
func (Coverage) IsUnchecked(string, fs.FileMode, [sha256.Size]byte) bool { return false }
