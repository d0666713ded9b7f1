package redact

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// PlaceholderPrefix starts every placeholder token.
const PlaceholderPrefix = "sluice_placeholder_"

// oauthPassword is the constant password that accompanies a token in the position of the user name.
const oauthPassword = "x-oauth-basic"

// minTokenUserLength is the length from which a user name is taken for a token.
const minTokenUserLength = 20

// secretQueryParameters are secret in a query, in addition to the names that [IsSecretName] accepts.
var secretQueryParameters = []string{"sig", "signature", "x-amz-signature", "x-goog-signature", "pwd"}

// urlParts is a URL as it was written. net/url rejects the unescaped passwords that users write.
type urlParts struct {
	scheme   string // with "://"
	userinfo string // without "@"
	location string // the host and all that follows it
}

func (u urlParts) String() string {
	if u.userinfo == "" {
		return u.scheme + u.location
	}
	return u.scheme + u.userinfo + "@" + u.location
}

func (u urlParts) isHTTP() bool {
	return strings.EqualFold(u.scheme, "https://") || strings.EqualFold(u.scheme, "http://")
}

// registryURL returns the URL without its userinfo and without the separator of a list that it is in.
func (u urlParts) registryURL() string {
	return strings.ToLower(u.scheme) + u.location[:findAny(u.location, 0, `',|<`)]
}

// rewriteURLs replaces each URL in text with the result of rewrite.
func rewriteURLs(text string, rewrite func(urlParts) urlParts) string {
	var rewritten strings.Builder
	for {
		separator := strings.Index(text, "://")
		if separator < 0 {
			return rewritten.String() + text
		}
		start := spanBackward(text, separator, isAlphanumeric)
		authorityStart := separator + len("://")
		end := len(text)
		nextSeparator := strings.Index(text[authorityStart:], "://")
		if nextSeparator >= 0 {
			end = spanBackward(text, authorityStart+nextSeparator, isAlphanumeric)
		}
		end = findAny(text[:end], authorityStart, " \t\r\n\"")
		parts := urlParts{scheme: text[start:authorityStart]}
		parts.userinfo, parts.location = splitUserinfo(text[authorityStart:end])
		rewritten.WriteString(text[:start] + rewrite(parts).String())
		text = text[end:]
	}
}

// splitUserinfo splits what follows "://" in a URL.
func splitUserinfo(text string) (userinfo, location string) {
	authority := text[:findAny(text, 0, "/?#")]
	_, port, hasColon := strings.Cut(authority, ":")
	port = port[:findAny(port, 0, `',|<;)`)]
	if hasColon && port != "" && !isNumber(port) && !strings.ContainsAny(authority, "@[") && port[0] != '$' {
		// The colon starts a password with an unescaped "/", "?" or "#".
		authority = text[:findAny(text, findAny(text, 0, "@"), "/")]
	}
	at := strings.LastIndexByte(authority, '@')
	if at <= 0 {
		return "", text
	}
	return text[:at], text[at+1:]
}

// HasUserinfo reports whether text can contain a URL with credentials.
func HasUserinfo(text string) bool {
	return strings.Contains(text, "@") && strings.Contains(text, "://")
}

// BindUserinfo replaces the password in each HTTP(S) URL in text, and a user name that is a token, with a placeholder.
func BindUserinfo(text string, bind BindFunc) string {
	return rewriteURLs(text, func(parts urlParts) urlParts {
		user, password, hasPassword := strings.Cut(parts.userinfo, ":")
		if parts.isHTTP() && (hasPassword || isSecretUser(user, "")) {
			parts.userinfo = bindLogin(user, password, parts.registryURL(), decodeBeforeBinding(bind))
			if hasPassword && password == "" {
				parts.userinfo += ":"
			}
		}
		return parts
	})
}

// StripUserinfo removes the credentials from each URL in text.
func StripUserinfo(text string) string {
	return rewriteURLs(text, func(parts urlParts) urlParts {
		parts.userinfo = redactUserinfo(parts, nil)
		return parts
	})
}

// redactURLs binds or removes the credentials in each URL in text. bind can be nil.
func redactURLs(text string, bind BindFunc) string {
	return rewriteURLs(text, func(parts urlParts) urlParts {
		parts.userinfo = redactUserinfo(parts, bind)
		parts.location = removeSecretParameters(removeCondaToken(parts.location))
		return parts
	})
}

func redactUserinfo(parts urlParts, bind BindFunc) string {
	user, password, hasPassword := strings.Cut(parts.userinfo, ":")
	secret := password
	if password == "" || password == oauthPassword {
		secret = user
	}
	_, isReference := parseReference(secret)
	switch {
	case parts.userinfo == "" || isReference || strings.HasPrefix(secret, PlaceholderPrefix):
		return parts.userinfo
	case !parts.isHTTP():
		return user // only in HTTP can a user name be a token
	case bind == nil:
		return ""
	case hasPassword && password == "":
		return bindLogin(user, "", parts.registryURL(), decodeBeforeBinding(bind)) + ":"
	}
	return bindLogin(user, password, parts.registryURL(), decodeBeforeBinding(bind))
}

func decodeBeforeBinding(bind BindFunc) BindFunc {
	return func(secret, registryURL string) string {
		decoded, err := url.PathUnescape(secret)
		if err != nil {
			decoded = secret
		}
		return bind(decoded, registryURL)
	}
}

// bindLogin returns user:password with placeholder tokens. A user name without a password is the secret.
func bindLogin(user, password, registryURL string, bind BindFunc) string {
	if password == "" {
		return bind(user, registryURL)
	}
	if isSecretUser(user, password) {
		user = bind(user, registryURL)
	}
	if password != oauthPassword {
		password = bind(password, registryURL)
	}
	return user + ":" + password
}

func isSecretUser(user, password string) bool {
	return password == oauthPassword || containsToken(user) ||
		(len(user) >= minTokenUserLength && !strings.ContainsAny(user, "@%"))
}

// removeCondaToken removes the token from a channel at HOST/t/TOKEN/NAME.
func removeCondaToken(location string) string {
	segments := strings.Split(location, "/")
	index := slices.Index(segments, "t")
	if index < 1 || index+1 >= len(segments) || len(segments[index+1]) < minTokenBodyLength {
		return location
	}
	return strings.Join(slices.Delete(segments, index, index+2), "/")
}

func removeSecretParameters(location string) string {
	base, rest, hasQuery := strings.Cut(location, "?")
	if !hasQuery {
		return location
	}
	queryEnd := findAny(rest, 0, `#',|<`)
	parameters := slices.DeleteFunc(strings.Split(rest[:queryEnd], "&"), func(parameter string) bool {
		name, value, _ := strings.Cut(parameter, "=")
		_, isReference := parseReference(value)
		isSecret := isSecretSetting(name, value) || slices.Contains(secretQueryParameters, strings.ToLower(name))
		return isSecret && !isReference
	})
	if len(parameters) == 0 {
		return base + rest[queryEnd:]
	}
	return base + "?" + strings.Join(parameters, "&") + rest[queryEnd:]
}

// stripSchemelessUserinfo removes the credentials from a value of the form user:password@host.
// The host must not be a version, as in npm:package@1.2.
func stripSchemelessUserinfo(value string) string {
	at := strings.LastIndexByte(value, '@')
	if at < 0 || strings.Contains(value, "://") || strings.ContainsAny(value, " \t\n") {
		return value
	}
	user, password, _ := strings.Cut(value[:at], ":")
	if user == "" || password == "" || user == "mailto" || strings.Contains(value[:at], "/") {
		return value
	}
	location := value[at+1:]
	host, port, _ := strings.Cut(location[:findAny(location, 0, "/")], ":")
	topLevelDomain := host[spanBackward(host, len(host), isLetter):]
	_, addressErr := netip.ParseAddr(host)
	isDomain := len(topLevelDomain) > 1 && strings.HasSuffix(host, "."+topLevelDomain)
	if isDomain || addressErr == nil || isNumber(port) || strings.HasPrefix(host, "tcp(") {
		return location
	}
	return value
}
