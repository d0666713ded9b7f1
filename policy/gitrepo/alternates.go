package gitrepo

import (
	"strconv"
	"strings"
)

// ParseAlternates returns the object directories in the content of an alternates file.
// A relative path starts at the object directory that contains the file.
func ParseAlternates(content []byte) []string {
	text, _, _ := strings.Cut(string(content), "\x00")
	var directories []string
	for line := range strings.SplitSeq(text, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		// Git reads a line with invalid C-style quoting literally.
		if unquoted, err := strconv.Unquote(line); line[0] == '"' && err == nil {
			line = unquoted
		}
		directories = append(directories, line)
	}
	return directories
}
