package gitconfig

import (
	"regexp"
	"strings"
	"sync"
)

// optionalPrefix marks a pathname value that Git ignores if the path does not exist.
const optionalPrefix = ":(optional)"

// getZeroPattern matches an integer with the value 0: the syntax of strtol(3) with base 0, and an optional unit.
var getZeroPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[ \t\n\v\f\r]*[+-]?(0x)?0+[kmg]?$`)
})

// IsFalse reports whether Git reads value as the boolean false. A value that Git rejects is not false.
func IsFalse(value string) bool {
	value = strings.ToLower(value)
	switch value {
	case "", "false", "no", "off":
		return true
	case "true", "yes", "on":
		return false
	}
	return getZeroPattern().MatchString(value)
}

// ParsePath returns a value of type "pathname" without its ":(optional)" prefix, and whether it had the prefix.
func ParsePath(value string) (path string, isOptional bool) {
	return strings.CutPrefix(value, optionalPrefix)
}
