package redact

import "strings"

// optionVariableSuffixes end the names of variables that hold command-line options.
var optionVariableSuffixes = []string{"OPTS", "OPTIONS", "ARGS", "FLAGS"}

// Variable returns the value of an environment variable without its secrets. bind can be nil.
// isRetained is false if the variable must be unset.
//
// A value is edited only if it remains usable without the secret: an HTTP(S) URL, an option string or JSON.
func Variable(name, value string, bind BindFunc) (redacted string, isRetained bool) {
	// The path in a variable such as UV_CREDENTIALS_DIR is not a secret, and the tool needs it to find its redacted file.
	isDirectory := strings.HasSuffix(name, "_DIR") && strings.HasPrefix(value, "/")
	if !isDirectory && isSecretSetting(name, value) {
		return "", false
	}
	// These hold assignments for file name patterns such as *.key, and for shell variables such as "token".
	if strings.HasSuffix(name, "_COLORS") || strings.HasPrefix(name, "BASH_FUNC_") {
		return value, !containsToken(value) && !containsPrivateKey(value) && StripUserinfo(value) == value
	}
	redacted, isRetained = redactValue(value, bind)
	if !isRetained || redacted == value {
		return redacted, isRetained
	}
	for _, prefix := range []string{"-", "{", "["} {
		if strings.HasPrefix(strings.TrimSpace(value), prefix) {
			return redacted, true
		}
	}
	for _, suffix := range optionVariableSuffixes {
		if strings.HasSuffix(name, suffix) {
			return redacted, true
		}
	}
	if strings.Contains(value, "https://") || strings.Contains(value, "http://") {
		return redacted, true
	}
	return "", false
}
