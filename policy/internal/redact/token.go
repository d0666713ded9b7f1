package redact

import (
	"encoding/base64"
	"strings"
)

const (
	// minTokenBodyLength is the fewest characters that follow the prefix of a token.
	minTokenBodyLength = 16
	// redactedMarker replaces a token in a URL or a command line.
	redactedMarker = "REDACTED"
)

// uniqueTokenPrefixes start nothing but tokens.
var uniqueTokenPrefixes = []string{
	"ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "gldt-", "glrt-", "glptt-", "glcbt-",
	"xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "sk-ant-", "sk-proj-", "sk_live_", "rk_live_", "AIza", "pypi-AgE",
	"dckr_pat_", "AGE-SECRET-KEY-", "ya29.", "cmVmdGtu",
}

// ambiguousTokenPrefixes also start file and variable names, so the rest must look random.
var ambiguousTokenPrefixes = []string{
	"sk-", "hf_", "npm_", "pypi-", "rubygems_", "AKIA", "ASIA", "AKCp", "eyJ", "hvs.", "dop_v1_", "shpat_", "squ_",
	"sqp_", "sqa_", "pul-", "atlasv1.",
}

// findToken returns the range of the first token with a known prefix in text. Without one, start is -1.
func findToken(text string) (start, end int) {
	for start = 0; start < len(text); start = end + 1 {
		end = spanForward(text, start, isNameByte)
		for wordStart := start; end-wordStart > minTokenBodyLength; {
			if startsWithToken(text[wordStart:end]) {
				return wordStart, end
			}
			wordStart = spanForward(text, wordStart, isAlphanumeric) + 1
		}
	}
	return -1, -1
}

func startsWithToken(text string) bool {
	for _, prefix := range uniqueTokenPrefixes {
		if strings.HasPrefix(text, prefix) && len(text)-len(prefix) >= minTokenBodyLength {
			return true
		}
	}
	for _, prefix := range ambiguousTokenPrefixes {
		if strings.HasPrefix(text, prefix) && hasRandomRun(text[len(prefix):]) {
			return true
		}
	}
	return false
}

// hasRandomRun reports whether a long alphanumeric run that is not a lower-case word starts early in text.
func hasRandomRun(text string) bool {
	for start := 0; start < min(len(text), minTokenBodyLength); {
		end := spanForward(text, start, isAlphanumeric)
		if end-start >= minTokenBodyLength && spanForward(text, start, isLower) < end {
			return true
		}
		start = end + 1
	}
	return false
}

func containsToken(text string) bool {
	start, _ := findToken(text)
	return start >= 0
}

// replaceTokens puts redactedMarker in the position of each token in text.
func replaceTokens(text string) string {
	var redacted strings.Builder
	for {
		start, end := findToken(text)
		if start < 0 {
			return redacted.String() + text
		}
		redacted.WriteString(text[:start] + redactedMarker)
		text = text[end:]
	}
}

// containsPrivateKey recognizes a PEM or OpenPGP private key, also in base64.
func containsPrivateKey(text string) bool {
	const encodedArmorPrefix = "LS0tLS1CRUdJTi" // "-----BEGIN"
	start := strings.Index(text, encodedArmorPrefix)
	if start >= 0 {
		header, _ := base64.StdEncoding.DecodeString(text[start:min(start+64, len(text))]) // a partial result suffices
		text += string(header)
	}
	return strings.Contains(text, "PRIVATE KEY-----") || strings.Contains(text, "PRIVATE KEY BLOCK-----")
}

// joinPrivateKeyLines puts each private key on one line, followed by as many empty lines as it had line breaks.
// In a line-based format the body of a pasted key would otherwise parse as unrelated settings.
func joinPrivateKeyLines(text string) string {
	if !containsPrivateKey(text) {
		return text
	}
	lines := strings.Split(text, "\n")
	beginIndex := -1
	for index, line := range lines {
		if !containsPrivateKey(line) {
			continue
		}
		if strings.Contains(line, "-----BEGIN") {
			beginIndex = index
		}
		if beginIndex >= 0 && strings.Contains(line, "-----END") {
			joined := strings.Join(lines[beginIndex:index+1], "")
			clear(lines[beginIndex : index+1])
			lines[beginIndex] = joined
			beginIndex = -1
		}
	}
	return strings.Join(lines, "\n")
}

// containsAuthorization recognizes an Authorization header, or the value of one.
func containsAuthorization(text string) bool {
	if !strings.Contains(text, " ") && !strings.Contains(text, ":") {
		return false
	}
	text = strings.ToLower(text)
	token, isBearer := strings.CutPrefix(text, "bearer ")
	return (isBearer && !strings.Contains(token, " ")) || containsAny(text, secretHeaders)
}

var secretHeaders = []string{"authorization:", "private-token:", "api-key:", "auth-token:"}
