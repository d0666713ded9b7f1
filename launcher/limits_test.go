package launcher

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// backendWithoutLimits has the capabilities of the macOS backend.
type backendWithoutLimits struct{ backend.Backend }

func (backendWithoutLimits) Capabilities() backend.Capabilities {
	return backend.Capabilities{Confinement: true}
}

func TestUnenforceableLimitPreventsStart(t *testing.T) {
	session := &Session{sandbox: backendWithoutLimits{}}
	for text, expectsError := range map[string]bool{"1G": true, settings.NoLimit: false} {
		spec := &backend.Spec{Policy: &policy.Policy{}}
		spec.Policy.Settings.Add(settings.Entry{Key: settings.MemoryLimit, Text: text})
		err := session.applyLimits(&Cmd{}, spec)
		// ErrUnavailable would run the command without a sandbox if failIfUnavailable is off.
		if (err != nil) != expectsError || errors.Is(err, ErrUnavailable) {
			t.Errorf("applyLimits with limits.memory %s = %v", text, err)
		}
	}
}
