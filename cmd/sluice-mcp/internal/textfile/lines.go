package textfile

import "strings"

// splitLineEnds returns text with "\n" for each line end, and the line ends that it had.
// A lone CR is a line end only in text that has no LF.
func splitLineEnds(text string) (normalized string, lineEnds []string) {
	if !strings.Contains(text, "\n") {
		for range strings.Count(text, "\r") {
			lineEnds = append(lineEnds, "\r")
		}
		return strings.ReplaceAll(text, "\r", "\n"), lineEnds
	}
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\r\n") {
			lineEnds = append(lineEnds, "\r\n")
		} else if strings.HasSuffix(line, "\n") {
			lineEnds = append(lineEnds, "\n")
		}
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), lineEnds
}

// normalize gives text the line ends of d.text.
func (d *document) normalize(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if len(d.lineEnds) > 0 && d.lineEnds[0] == "\r" {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return text
}

// lineWriter goes through a document's normalized text from the start, and restores its line ends.
type lineWriter struct {
	strings.Builder
	lineEnds  []string
	lineIndex int
}

// getLineEnd returns the line end of the line at index, or of the last line that has one.
func (w *lineWriter) getLineEnd(index int) string {
	if len(w.lineEnds) == 0 {
		return "\n"
	}
	return w.lineEnds[min(index, len(w.lineEnds)-1)]
}

func (w *lineWriter) writeUnchanged(text string) {
	for line := range strings.Lines(text) {
		content, hasLineEnd := strings.CutSuffix(line, "\n")
		w.WriteString(content)
		if hasLineEnd {
			w.WriteString(w.getLineEnd(w.lineIndex))
			w.lineIndex++
		}
	}
}

// writeReplacement writes newText in place of oldText. A line that occurs in both keeps its line end, and any other
// gets that of the line at its position in oldText.
func (w *lineWriter) writeReplacement(oldText, newText string) {
	indexesByLine := map[string][]int{}
	lastIndex := w.lineIndex - 1
	for line := range strings.Lines(oldText) {
		lastIndex++
		indexesByLine[line] = append(indexesByLine[line], lastIndex)
	}
	nextIndex := w.lineIndex
	for line := range strings.Lines(newText) {
		index := max(min(nextIndex, lastIndex), w.lineIndex)
		indexes := indexesByLine[line]
		if len(indexes) > 0 {
			index = indexes[0]
			indexesByLine[line] = indexes[1:]
		}
		nextIndex = index + 1
		content, hasLineEnd := strings.CutSuffix(line, "\n")
		w.WriteString(content)
		if hasLineEnd {
			w.WriteString(w.getLineEnd(index))
		}
	}
	w.lineIndex += strings.Count(oldText, "\n")
}
