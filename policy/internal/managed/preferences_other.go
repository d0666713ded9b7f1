//go:build !darwin

package managed

import (
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/settings"
)

// readPreferences returns nothing, because only macOS has managed preferences.
func readPreferences(*hostenv.Host) ([]*settings.Document, error) { return nil, nil }
