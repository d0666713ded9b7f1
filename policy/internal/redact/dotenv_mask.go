package redact

import (
	"slices"
	"strings"
)

// minRepeatedSecretLength excludes short secrets such as "postgres", which other values contain by chance.
const minRepeatedSecretLength = 12

// dotenvSecretWords mark a secret anywhere in a name, in addition to the names that [IsSecretName] accepts.
var dotenvSecretWords = []string{
	"KEYS", "TOKENS", "PASS", "PWD", "PW", "PIN", "PSK", "SK", "SALT", "PEPPER", "SEED", "MNEMONIC", "HMAC",
}

// quantityLastWords end the name of a limit that applies to a secret, such as ACCESS_TOKEN_TTL.
var quantityLastWords = []string{
	"TTL", "LENGTH", "SIZE", "ROUNDS", "TIMEOUT", "LIFETIME", "EXPIRY", "EXPIRATION", "EXPIRES", "IN", "AGE", "LIMIT",
	"MS", "SECONDS", "MINUTES", "HOURS", "DAYS", "TOKENS",
}

// DotenvOptions configure [Dotenv.Mask].
type DotenvOptions struct {
	// SecretNames are the variables whose whole value is a secret, whatever its shape.
	SecretNames []string
	// NewPlaceholder returns the placeholder token for secret, which is all or part of the variable name.
	NewPlaceholder func(name, secret string) string
}

type dotenvMasker struct {
	DotenvOptions
	// secrets are the texts that have been replaced.
	secrets []string
	// referencedNames are the variables to which a secret refers, as in PASSWORD=${NAME}.
	referencedNames map[string]bool
	// indexesByName has the indexes of the statements that define each variable.
	indexesByName map[string][]int
	// pendingIndexes are the statements to mask. One is added again when a secret refers to it.
	pendingIndexes []int
}

// Mask returns the file with placeholder tokens for its secrets. A comment can contain a secret in any form,
// so each is removed, and its line stays.
func (d *Dotenv) Mask(options DotenvOptions) string {
	m := dotenvMasker{DotenvOptions: options, referencedNames: map[string]bool{}, indexesByName: map[string][]int{}}
	for index, statement := range d.statements {
		m.indexesByName[statement.name] = append(m.indexesByName[statement.name], index)
		m.pendingIndexes = append(m.pendingIndexes, index)
	}
	values := make([]string, len(d.statements))
	for len(m.pendingIndexes) > 0 {
		index := m.pendingIndexes[0]
		m.pendingIndexes = m.pendingIndexes[1:]
		values[index] = m.maskValue(d.statements[index].name, d.statements[index].value)
	}
	var text strings.Builder
	for index, statement := range d.statements {
		value := values[index]
		if m.containsKnownSecret(value) {
			value = m.NewPlaceholder(statement.name, statement.value)
		}
		text.WriteString(statement.prefix + statement.quote + value + statement.quote + "\n")
	}
	return text.String()
}

func (m *dotenvMasker) containsKnownSecret(value string) bool {
	return slices.ContainsFunc(m.secrets, func(secret string) bool { return strings.Contains(value, secret) })
}

func (m *dotenvMasker) maskValue(name, value string) string {
	if slices.Contains(m.SecretNames, name) {
		return m.replaceSecret(name, value)
	}
	hasSecretName := m.referencedNames[name] || isSecretDotenvSetting(name, value)
	if isSingleURL(value) {
		masked := rewriteURLs(value, func(parts urlParts) urlParts { return m.maskURL(name, parts, hasSecretName) })
		remainder := removeUserinfo(masked)
		// After an unescaped "@" and "/" in a password, its end appears as the host and the path.
		isAmbiguous := remainder != masked && strings.Contains(remainder, "@")
		if isAmbiguous || hasSecretShape(remainder) || (hasSecretName && masked == value) {
			return m.replaceSecret(name, value)
		}
		return masked
	}
	isIdentifier := strings.HasSuffix(strings.ToUpper(name), "_ID")
	if hasSecretName || hasSecretShape(value) || HasUserinfo(value) || (containsRandomText(value) && !isIdentifier) {
		return m.replaceSecret(name, value)
	}
	return value
}

// replaceSecret returns the placeholder token for secret. An empty text and a reference to a variable stay.
func (m *dotenvMasker) replaceSecret(name, secret string) string {
	referencedName, isReference := parseReference(secret)
	// "$NAME" can also be a password that starts with a dollar sign.
	if isReference && (strings.HasPrefix(secret, "${") || m.indexesByName[referencedName] != nil) {
		if !m.referencedNames[referencedName] {
			m.pendingIndexes = append(m.pendingIndexes, m.indexesByName[referencedName]...)
		}
		m.referencedNames[referencedName] = true
		return secret
	}
	if secret == "" {
		return ""
	}
	if len(secret) >= minRepeatedSecretLength {
		m.secrets = append(m.secrets, secret)
	}
	return m.NewPlaceholder(name, secret)
}

// maskURL replaces the secret components of a URL, so that the result still parses and names the same server.
func (m *dotenvMasker) maskURL(name string, parts urlParts, hasSecretName bool) urlParts {
	user, password, hasPassword := strings.Cut(parts.userinfo, ":")
	if (password == "" && (parts.isHTTP() || hasSecretName)) || isSecretUser(user, password) || containsRandomText(user) {
		user = m.replaceSecret(name, user)
	}
	parts.userinfo = user
	if hasPassword {
		parts.userinfo += ":" + m.replaceSecret(name, password)
	}
	hostEnd := findAny(parts.location, 0, "/?#;")
	host := parts.location[:hostEnd]
	resource := parts.location[hostEnd:]
	isSecretResource := (hasSecretName && parts.userinfo == "") || containsRandomText(resource) ||
		removeSecretParameters(resource) != resource || hasSecretShape(resource)
	if isSecretResource && len(resource) > 1 {
		parts.location = host + resource[:1] + m.replaceSecret(name, resource[1:])
	}
	return parts
}

// isSingleURL reports whether value is one URL and nothing else. The scheme can be compound, as in jdbc:postgresql.
func isSingleURL(value string) bool {
	scheme, rest, isURL := strings.Cut(value, "://")
	isSchemeByte := func(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '-' || c == ':' }
	return isURL && spanForward(scheme, 0, isSchemeByte) == len(scheme) &&
		!strings.Contains(rest, "://") && !strings.ContainsAny(rest, " \t\n\"")
}

// removeUserinfo removes the userinfo, which maskURL has examined, from a URL.
func removeUserinfo(value string) string {
	return rewriteURLs(value, func(parts urlParts) urlParts {
		parts.userinfo = ""
		return parts
	})
}

// hasSecretShape reports whether a secret is recognizable within value. A value of several lines counts as one,
// because a stray quote makes it include other assignments.
func hasSecretShape(value string) bool {
	redacted, isRetained := redactValue(value, nil)
	return !isRetained || redacted != value || strings.Contains(value, "\n")
}

// isSecretDotenvSetting is isSecretSetting for the wider range of names that applications use.
func isSecretDotenvSetting(name, value string) bool {
	words := splitWords(name)
	if len(words) == 0 || isHarmlessValue(value) {
		return false
	}
	lastWord := words[len(words)-1]
	switch {
	case slices.Contains(quantityLastWords, lastWord) && isQuantity(value):
		return false
	case slices.Contains(words, "TOKEN") && slices.Contains([]string{"URL", "URI", "ENDPOINT"}, lastWord):
		return !isSingleURL(value) // an OAuth endpoint
	}
	// API_KEY_OLD is as secret as API_KEY.
	keyIndex := slices.Index(words, "KEY")
	return isSecretSetting(name, value) || (keyIndex > 0 && hasSecretWords(name, words[:keyIndex+1])) ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(dotenvSecretWords, word) })
}

// isQuantity reports whether value is a number with an optional unit, such as "3600" or "15m".
func isQuantity(value string) bool {
	const maxQuantityLength = 10
	digitEnd := spanForward(value, 0, isDigit)
	return digitEnd > 0 && spanForward(value, digitEnd, isLetter) == len(value) && len(value) <= maxQuantityLength
}
