package redact

import (
	"cmp"
	"strings"
)

// parseReference returns the name in a value that is only a reference: ${NAME}, $NAME or {{ env.NAME }}.
// A reference with a default value is not one, because the default can be a secret.
func parseReference(value string) (name string, isReference bool) {
	switch {
	case strings.HasPrefix(value, "${") && strings.HasSuffix(value, "}"):
		name = strings.TrimRight(value[2:len(value)-1], ":-?")
	case strings.HasPrefix(value, "{{") && strings.HasSuffix(value, "}}"):
		name = strings.TrimSpace(value[2 : len(value)-2])
	case strings.HasPrefix(value, "$") && strings.Trim(value[1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "":
		name = value[1:]
	}
	return name, name != "" && spanForward(name, 0, isVariableNameByte) == len(name) && !containsToken(name)
}

// expandVariables replaces ${NAME}, ${env.NAME} and ${NAME:-default} in text, or a $NAME that is all of text.
// It returns "" if a variable has no value.
func expandVariables(text string, getenv func(string) string) string {
	if getenv == nil {
		getenv = func(string) string { return "" }
	}
	if strings.HasPrefix(text, "$") && spanForward(text, 1, isVariableNameByte) == len(text) {
		_, isReference := parseReference(text)
		value := getenv(text[1:])
		if isReference || value != "" {
			return value
		}
	}
	var expanded strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		expression, after, isClosed := strings.Cut(rest, "}")
		if !isClosed {
			return expanded.String() + text
		}
		name, defaultValue, _ := strings.Cut(expression, "-")
		value := cmp.Or(getenv(strings.TrimRight(strings.TrimPrefix(name, "env."), ":?")), defaultValue)
		if value == "" {
			return ""
		}
		expanded.WriteString(before + value)
		text = after
	}
}
