package agentrules

import "testing"

func TestHasSecret(t *testing.T) {
	for definition, expected := range map[string]bool{
		"alias ll='ls -l --color=auto'\n":                               false,
		"deploy () \n{ \n    STAGE=$1 ./deploy\n}\n":                    false,
		"alias deploy='API_TOKEN=abcdef123456 ./deploy'\n":              true,
		"alias get='curl https://user:password@example.test'\n":         true,
		"alias get='curl -H \"Authorization: Bearer abcdef123456\"'\n":  true,
		"alias login='tool ghp_abcdefghijklmnopqrstuvwxyz0123456789'\n": true,
	} {
		if got := hasSecret(definition); got != expected {
			t.Errorf("%q: got %t, expected %t", definition, got, expected)
		}
	}
}
