package upstream

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/netrule"
)

func TestAuthenticationSequence(t *testing.T) {
	const never = method("never")
	tests := []struct {
		name, user, offered string
		accepted            method
		expected            []method
		expectedError       string
	}{
		{"anonymous", "dev", "", anonymous, []method{anonymous}, ""},
		{"basic", "dev", `Basic realm="a, b"`, basic, []method{anonymous, basic}, ""},
		{"NTLM before Basic", "dev", "Basic, NTLM", ntlm, []method{anonymous, ntlm}, ""},
		{"Negotiate first", "dev", "Basic, Negotiate", negotiate, []method{anonymous, negotiate}, ""},
		{"rejected ticket", "dev", "Negotiate, Basic", basic, []method{anonymous, negotiate, basic}, ""},
		{"no fallback", "", "Negotiate", never, []method{anonymous, negotiate}, "Kerberos"},
		{"no user", "", "Basic", basic, []method{anonymous}, "proxy.username"},
		{"password sent once", "dev", "NTLM, Basic", never, []method{anonymous, ntlm}, "rejected the password"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			a := New(Config{}).getAccount(netrule.Hop{}, netrule.Login{User: test.user, Password: "secret"})
			var tried []method
			_, err := a.sendWithAuth(t.Context(), true, func(m method) (*http.Response, error) {
				tried = append(tried, m)
				if m == test.accepted {
					return &http.Response{StatusCode: http.StatusOK}, nil
				}
				header := http.Header{"Proxy-Authenticate": {test.offered}}
				return &http.Response{StatusCode: http.StatusProxyAuthRequired, Header: header}, nil
			})
			if !slices.Equal(tried, test.expected) {
				t.Errorf("methods = %q, expected %q", tried, test.expected)
			}
			if (err == nil) != (test.expectedError == "") ||
				(err != nil && !strings.Contains(err.Error(), test.expectedError)) {
				t.Errorf("error = %v, expected %q", err, test.expectedError)
			}
			_, err = a.getPassword(t.Context())
			_, isSuspended := errors.AsType[*Error](err)
			if expected := test.expectedError == "rejected the password"; isSuspended != expected {
				t.Errorf("password suspended = %t, expected %t", isSuspended, expected)
			}
		})
	}
}
