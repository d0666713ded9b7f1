package redact

import "strings"

const (
	// minRandomLength is the length of the shortest text that containsRandomText accepts.
	minRandomLength = 16
	// maxRandomWordLength is the mean word length below which a text is random. It is about 2 for base64 and for
	// hexadecimal digits, and more than 4 for names.
	maxRandomWordLength = 3.5
)

// containsRandomText reports whether text contains a long run that appears to be generated: hexadecimal digits,
// a UUID, or base64.
func containsRandomText(text string) bool {
	isBase64Byte := func(c byte) bool { return isAlphanumeric(c) || strings.IndexByte("+/_-", c) >= 0 }
	isHexByte := func(c byte) bool { return strings.IndexByte("0123456789abcdefABCDEF-", c) >= 0 }
	hasMixedCase := func(run string) bool { return run != strings.ToLower(run) && run != strings.ToUpper(run) }
	isRandomAlphanumeric := func(run string) bool {
		return hasShortWords(run) || (len(run) >= 2*minRandomLength && strings.ContainsAny(run, "0123456789"))
	}
	return containsRun(text, isAlphanumeric, isRandomAlphanumeric) ||
		containsRun(text, isBase64Byte, func(run string) bool { return hasMixedCase(run) && hasShortWords(run) }) ||
		containsRun(text, isHexByte, func(run string) bool { return strings.ContainsAny(run, "abcdefABCDEF") })
}

// containsRun reports whether isRandom accepts a run of at least minRandomLength bytes that satisfy matches.
func containsRun(text string, matches func(byte) bool, isRandom func(run string) bool) bool {
	for start := 0; start < len(text); {
		end := spanForward(text, start, matches)
		if end-start >= minRandomLength && isRandom(text[start:end]) {
			return true
		}
		start = end + 1
	}
	return false
}

// hasShortWords divides run into numbers, lower-case words with an optional initial capital, and upper-case words.
func hasShortWords(run string) bool {
	wordCount := 0
	for offset := 0; offset < len(run); {
		end := max(spanForward(run, offset, isDigit), spanForward(run, offset, isUpper))
		if isLetter(run[offset]) && end <= offset+1 {
			end = spanForward(run, end, isLower)
		}
		if end > offset {
			wordCount++
		}
		offset = max(end, offset+1)
	}
	return float64(len(run)) < maxRandomWordLength*float64(wordCount)
}
