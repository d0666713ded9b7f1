package redact

import (
	"slices"
	"strings"
)

// mavenSampleValues are in the comments of the settings.xml that Maven distributes.
var mavenSampleValues = []string{"proxypass", "repopwd", "/path/to/private/key", "optional; leave empty if not used."}

// commentHasSecret reports whether free text has a secret by its shape, or a secret setting in any of the syntaxes.
// A copy never has comments; the result decides whether the original file can be granted instead of a copy.
func commentHasSecret(comment string) bool {
	if commentHasSecretShape(comment) {
		return true
	}
	for separator := findAny(comment, 0, "=:>"); separator < len(comment); {
		nameEnd := spanBackward(comment, separator, func(c byte) bool { return isQuote(c) || c == ' ' })
		nameStart := spanBackward(comment, nameEnd, isNameByte)
		nextSeparator := findAny(comment, separator+1, "=:>")
		valueEnd := findAny(comment[:min(nextSeparator+2, len(comment))], separator, "<")
		value := strings.Trim(comment[separator+1:valueEnd], "\"' \t\n")
		name := comment[nameStart:nameEnd]
		isEndTag := strings.HasSuffix(comment[:nameStart], "</")
		_, isReference := parseReference(value)
		if !isEndTag && !isReference && !slices.Contains(mavenSampleValues, value) && isSecretSetting(name, value) {
			return true
		}
		separator = nextSeparator
	}
	// In these forms white space separates the key from the value: yarnrc, netrc, NuGet, and Maven's headers.
	return containsAny(comment, []string{"_authToken", "_auth\"", "_password", "Password\"", "<httpHeaders>"}) ||
		(strings.Contains(comment, "login ") && strings.Contains(comment, "password "))
}

// commentHasSecretShape applies only those steps of redactText that comment can match, since Maven's system-wide
// settings.xml has 9 KB of comments and is read on every launch.
func commentHasSecretShape(comment string) bool {
	if containsPrivateKey(comment) || containsToken(comment) || redactURLs(comment, nil) != comment {
		return true
	}
	if containsAny(comment, []string{"@", "--", "-u ", "Bearer "}) {
		return keyHasSecret(comment) || slices.ContainsFunc(strings.Fields(comment), keyHasSecret)
	}
	return false
}
