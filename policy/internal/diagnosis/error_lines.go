package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/textutil"
)

// maxErrorPaths bounds the number of paths that are evaluated.
const maxErrorPaths = 100

var (
	// getErrorPattern matches the errors that a denied access returns, as strerror(3) text or by name.
	getErrorPattern = textutil.LazyRegexp(`(?i)no such file|not found|cannot find|permission denied|not permitted|` +
		`read-only file system|\bE(NOENT|ACCES|PERM|ROFS)\b`)
	getWritePattern = textutil.LazyRegexp(`(?i)read-only file system|\b(EROFS|mkdir|create|write|writing|touch)\b`)
	// getPathPattern matches a quoted or bare path that can lie outside the working directory, or a quoted name.
	getPathPattern = textutil.LazyRegexp("(?:^|[\\s(=])(?:['\"`‘]([^'\"`’]+)['\"`’]|((?:/|~/|\\.\\./)[^\\s:,)]+))")
)

// errorPath is a path in an error message.
type errorPath struct {
	path    string
	isWrite bool
}

// listErrorPaths returns the distinct paths in the lines of output that report a failed file access.
func listErrorPaths(output string) []errorPath {
	var paths []errorPath
	for line := range strings.Lines(output) {
		if !getErrorPattern().MatchString(line) {
			continue
		}
		for _, match := range getPathPattern().FindAllStringSubmatch(line, -1) {
			// A path must not decide the access, as /data/create/x would.
			message := strings.Replace(line, match[0], " ", 1)
			path := errorPath{path: cmp.Or(match[1], match[2]), isWrite: getWritePattern().MatchString(message)}
			if len(paths) < maxErrorPaths && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// checkErrorLines evaluates the paths in the command's error messages.
func checkErrorLines(e *Evidence) []Finding {
	var findings []Finding
	for _, candidate := range listErrorPaths(e.Output) {
		access := pathrule.AccessRead
		if candidate.isWrite {
			access = pathrule.AccessCreate
		}
		if denial, isDenied := e.FindDenial(candidate.path, access); isDenied {
			findings = append(findings, denial)
		}
	}
	return findings
}
