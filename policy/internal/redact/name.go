package redact

import (
	"slices"
	"strings"
)

// secretSubstrings mark a secret anywhere in a name from which the separators were removed.
var secretSubstrings = []string{
	"SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "ACCESSKEY", "PRIVATEKEY", "ACCOUNTKEY", "LICENSEKEY",
	"AUTHIDENT", "AUTHCONFIG", "CONNECTIONSTRING", "WEBHOOKURL", "STOREPASS", "KEYPASS",
}

// secretLastWords mark a secret at the end of a name.
var secretLastWords = []string{
	"AUTH", "PAT", "PASS", "DSN", "COOKIE", "JWT", "CREDS", "AUTHORIZATION", "WEBHOOK", "OTP", "BEARER", "USERPASS",
}

// mechanismLastWords end the name of a setting that selects a mechanism, such as Cargo's credential-provider.
var mechanismLastWords = []string{"PROVIDER", "PROVIDERS", "HELPER", "TYPE"}

// identifierKeyWords precede KEY in the name of an identifier or a public key.
var identifierKeyWords = []string{"PUBLIC", "CACHE", "PROJECT", "SORT", "PARTITION"}

// loginWords occur in the name of a setting that can hold user:password.
var loginWords = []string{"USER", "USERNAME", "USERINFO", "LOGIN", "AUTH", "BASIC", "IDENT", "ACCOUNT"}

// endpointLastWords end the name of a setting that holds the URL of a registry.
var endpointLastWords = []string{"REGISTRY", "INDEX", "SERVER", "REPOSITORY", "MIRROR"}

// harmlessValues are not secret under any name: booleans, and the published password of the JDK's trust store.
var harmlessValues = []string{"", "true", "false", "yes", "no", "on", "off", "0", "1", "changeit"}

// splitWords returns the upper-case words of a name in snake case, kebab case or camel case.
func splitWords(name string) []string {
	upperName := strings.Map(toUpperASCII, strings.ToValidUTF8(name, "_"))
	if len(upperName) != len(name) {
		name = upperName
	}
	words := make([]string, 0, 4)
	for start := 0; start < len(name); {
		end := spanForward(name, spanForward(name, start, isUpper), isLower)
		if end == start {
			start++
			continue
		}
		words = append(words, upperName[start:end])
		start = end
	}
	return words
}

func toUpperASCII(character rune) rune {
	if 'a' <= character && character <= 'z' {
		return character - 'a' + 'A'
	}
	return character
}

// IsSecretName reports whether the name of a variable, setting or file suggests a credential.
func IsSecretName(name string) bool { return hasSecretWords(name, splitWords(name)) }

func hasSecretWords(name string, words []string) bool {
	if len(words) == 0 {
		return false
	}
	lastWord := words[len(words)-1]
	if slices.Contains(mechanismLastWords, lastWord) {
		return false
	}
	if containsAny(strings.Join(words, ""), secretSubstrings) || slices.Contains(secretLastWords, lastWord) {
		return true
	}
	for _, word := range words {
		if strings.HasSuffix(word, "TOKEN") || word == "CREDENTIAL" || word == "CREDENTIALS" {
			return true
		}
	}
	switch lastWord {
	case "PWD", "PW":
		return len(words) > 1
	case "KEY":
		isIdentifier := len(words) > 1 && slices.Contains(identifierKeyWords, words[len(words)-2])
		return !isIdentifier && !strings.HasPrefix(name, "GIT_CONFIG_")
	}
	return strings.HasPrefix(name, "OP_SESSION") || name == "BW_SESSION"
}

// isSecretSetting reports whether value is a secret because of its name, or because of its name and its shape together.
func isSecretSetting(name, value string) bool {
	words := splitWords(name)
	if len(words) == 0 || isHarmlessValue(value) {
		return false
	}
	if strings.HasPrefix(name, "BUNDLE_") && isBundlerCredential(name, value) {
		return true
	}
	lastWord := words[len(words)-1]
	switch {
	case slices.Contains(endpointLastWords, lastWord) && strings.Contains(value, "://"):
		return false
	case lastWord == "HEADERS" || lastWord == "HEADER" || lastWord == "EXTRAHEADER":
		return strings.ContainsAny(value, ":=") || hasSecretWords(name, words)
	case lastWord == "SIGNINGKEY" || (lastWord == "LOGIN" && slices.Contains(words, "SONAR")):
		return true
	case isLogin(value) && slices.ContainsFunc(words, isLoginWord):
		return true
	}
	return hasSecretWords(name, words)
}

// isBundlerCredential recognizes a credential that is stored under its host name, with "__" for each dot.
func isBundlerCredential(name, value string) bool {
	components := strings.Split(strings.ReplaceAll(strings.TrimPrefix(name, "BUNDLE_"), "___", "-"), "__")
	switch components[0] {
	case "WITH", "WITHOUT", "ONLY": // group names, separated by colons
		return len(components) > 1
	case "MIRROR":
		return !strings.Contains(value, "://") && !isNumber(value)
	case "BUILD", "LOCAL", "GEM", "PATH":
		return len(components) > 2
	}
	return len(components) > 1 || isLogin(value)
}

// isLogin reports whether value has the shape user:password. Host:port and uid:gid do not.
func isLogin(value string) bool {
	user, password, _ := strings.Cut(value, ":")
	return user != "" && password != "" && !strings.ContainsAny(user, " /") &&
		!strings.HasPrefix(password, "//") && !isNumber(password)
}

func isLoginWord(word string) bool { return slices.Contains(loginWords, word) }

func isHarmlessValue(value string) bool {
	return slices.ContainsFunc(harmlessValues, func(harmless string) bool { return strings.EqualFold(value, harmless) })
}

func containsAny(text string, substrings []string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(text, substring) })
}
