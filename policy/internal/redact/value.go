package redact

import (
	"slices"
	"strings"
)

// redactValue removes the secrets that are recognizable within value. isRetained is false if nothing usable remains.
func redactValue(value string, bind BindFunc) (redacted string, isRetained bool) {
	trimmed := strings.TrimSpace(value)
	if !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[") {
		return redactText(value, bind)
	}
	document, err := parseJSON(trimmed)
	if err != nil {
		if commentHasSecret(value) { // a Python or JavaScript literal, or truncated JSON
			return "", false
		}
		return value, true
	}
	result := document.Redact(Options{Bind: bind})
	if !result.HasSecrets {
		return value, true
	}
	return strings.TrimSpace(result.Text), !document.root.isRemoved
}

// redactText is redactValue for text that is not JSON.
func redactText(text string, bind BindFunc) (redacted string, isRetained bool) {
	if containsPrivateKey(text) || containsAuthorization(text) {
		return "", false
	}
	redacted = stripSchemelessUserinfo(redactURLs(text, bind))
	redacted = removeSecretFlags(removeSecretAssignments(redacted))
	if containsToken(redacted) {
		// Without its URL, a package manager would use the public registry.
		if !strings.Contains(redacted, "://") && !strings.ContainsAny(strings.TrimSpace(redacted), " \n") {
			return "", false
		}
		redacted = replaceTokens(redacted)
	}
	return redacted, redacted == text || strings.TrimSpace(redacted) != ""
}

// removeSecretAssignments removes name=value from an option string, a connection string or a script.
func removeSecretAssignments(text string) string {
	var retained strings.Builder
	copiedOffset := 0
	for equals := findAny(text, 0, "="); equals < len(text); {
		nameStart := max(spanBackward(text, equals, isNameByte), copiedOffset)
		name := text[nameStart:equals]
		nextOffset := equals + 1
		if (len(name) > len("key") && isSecretSetting(name, "value")) || strings.EqualFold(name, "pwd") {
			start, end := findAssignmentRange(text, nameStart, equals)
			value := strings.Trim(text[equals+1:end], "\"';|&, ")
			_, isReference := parseReference(value)
			if !isReference && !isHarmlessValue(value) && !strings.HasPrefix(value, "$(") {
				retained.WriteString(text[copiedOffset:max(start, copiedOffset)])
				copiedOffset = end
				nextOffset = end
			}
		}
		equals = findAny(text, nextOffset, "=")
	}
	if copiedOffset == 0 {
		return text
	}
	return strings.TrimSpace(retained.String() + text[copiedOffset:])
}

// findAssignmentRange returns the range to remove for the assignment whose name is text[nameStart:equals].
func findAssignmentRange(text string, nameStart, equals int) (start, end int) {
	var precedingByte byte
	if nameStart > 0 {
		precedingByte = text[nameStart-1]
	}
	valueEnd := findShellWordEnd(text, equals+1)
	switch precedingByte {
	case '"', '\'':
		end = findClosingQuote(text, nameStart-1)
		if end < 0 {
			end = len(text)
		}
		return nameStart - 1, end
	case ';': // a value in a connection string can contain spaces
		if equals+1 < len(text) && isQuote(text[equals+1]) {
			return nameStart - 1, valueEnd
		}
		return nameStart - 1, findAny(text, equals, ";\n")
	case '|', '&', ',':
		return nameStart - 1, min(valueEnd, findAny(text, equals, string(precedingByte)))
	case '=': // the argument of an option, as in -backend-config=password=...
		return spanBackward(text, nameStart-1, isNameByte), valueEnd
	}
	return nameStart, valueEnd
}

// findShellWordEnd returns the offset of the first unquoted white space at or after start.
func findShellWordEnd(text string, start int) int {
	for start < len(text) && !isSpace(text[start]) {
		switch {
		case isQuote(text[start]):
			start = findClosingQuote(text, start)
		case text[start] == '\\':
			start += 2
		default:
			start++
		}
		if start < 0 {
			return len(text)
		}
	}
	return min(start, len(text))
}

// secretFlagWords end the name of a command-line flag whose argument is a secret.
var secretFlagWords = []string{"PASSWORD", "PASSPHRASE", "TOKEN", "SECRET", "KEY", "APIKEY"}

func isSecretFlagArgument(flag, argument string) bool {
	_, isReference := parseReference(strings.Trim(argument, `"'`))
	if !strings.HasPrefix(flag, "-") || argument == "" || argument[0] == '-' || isReference {
		return false
	}
	if flag == "-u" || flag == "--user" || flag == "--proxy-user" {
		return isLogin(argument)
	}
	if flag == "--key" || strings.HasPrefix(flag, "--no-") || strings.Contains(flag, "=") {
		return false
	}
	words := splitWords(flag)
	return hasSecretWords(flag, words) && slices.Contains(secretFlagWords, words[len(words)-1])
}

// removeSecretFlags removes "--password VALUE" and the like from a command line.
func removeSecretFlags(text string) string {
	var retained strings.Builder
	copiedOffset := 0
	for start := 0; start < len(text); {
		flagEnd := spanForward(text, start, isNotSpace)
		nextStart := spanForward(text, flagEnd, isSpace)
		if text[start] == '-' {
			argumentEnd := findShellWordEnd(text, nextStart)
			if isSecretFlagArgument(text[start:flagEnd], text[nextStart:argumentEnd]) {
				retained.WriteString(text[copiedOffset:start])
				copiedOffset = argumentEnd
				nextStart = argumentEnd
			}
		}
		start = nextStart
	}
	if copiedOffset == 0 {
		return text
	}
	return strings.TrimSpace(retained.String() + text[copiedOffset:])
}
