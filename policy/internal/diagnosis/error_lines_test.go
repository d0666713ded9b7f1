package diagnosis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestErrorPathsAreFoundInCommonFormats(t *testing.T) {
	formats := map[string]bool{
		"cat: %s: No such file or directory":                               false,
		"FileNotFoundError: [Errno 2] No such file or directory: '%s'":     false,
		"Error: ENOENT: no such file or directory, open '%s'":              false,
		"open %s: permission denied":                                       false,
		"java.io.FileNotFoundException: %s (No such file or directory)":    false,
		"mkdir: cannot create directory ‘%s’: Read-only file system":       true,
		"Error: EROFS: read-only file system, open '%s'\r":                 true,
		"error: failed to create directory `%s`: Read-only file system":    true,
		"sh: 1: cannot create %s: Permission denied\nunrelated /etc/hosts": true,
	}
	random := rand.New(rand.NewPCG(15, 15))
	prefixes := []string{"", "~", ".."}
	names := []string{"data", "é", ".cache", "create", "a-b_c.txt", "@scope"}
	for range 50 {
		path := prefixes[random.IntN(len(prefixes))]
		for range 1 + random.IntN(4) {
			path += "/" + names[random.IntN(len(names))]
		}
		for format, isWrite := range formats {
			output := fmt.Sprintf(format, path)
			expected := []errorPath{{path: path, isWrite: isWrite}}
			if paths := listErrorPaths(output + "\n" + output); !slices.Equal(paths, expected) {
				t.Fatalf("%q: got %v, expected %v", output, paths, expected)
			}
		}
	}
}

func TestOtherLinesHaveNoErrorPaths(t *testing.T) {
	for _, output := range []string{"", "compiling /src/a.c", "GET https://a.test/x: not found", "exit status 1"} {
		if paths := listErrorPaths(output); paths != nil {
			t.Errorf("%q: got %v, expected no path", output, paths)
		}
	}
}
