package inject

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice/sluice/policy/credential"
)

func TestCachedSecretIsStale(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		expiry            time.Time
		err               error
		isNewGitOperation bool
		expected          bool
	}{
		"no expiry, same operation": {},
		"no expiry, new operation":  {isNewGitOperation: true, expected: true},
		"valid, new operation":      {expiry: now.Add(time.Hour), isNewGitOperation: true},
		"within the expiry margin":  {expiry: now.Add(expiryMargin / 2), expected: true},
		"expired":                   {expiry: now.Add(-time.Second), expected: true},
		"failure, new operation":    {err: errors.New("locked keychain"), isNewGitOperation: true},
	} {
		cached := cachedSecret{secret: credential.Secret{Expiry: test.expiry}, err: test.err, expires: now.Add(secretTTL)}
		if actual := cached.isStale(now, test.isNewGitOperation); actual != test.expected {
			t.Errorf("%s: isStale = %t, expected %t", name, actual, test.expected)
		}
		if !cached.isStale(now.Add(2*secretTTL), false) {
			t.Errorf("%s: isStale = false after secretTTL, expected true", name)
		}
	}
}
