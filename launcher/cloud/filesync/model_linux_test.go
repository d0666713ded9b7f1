package filesync

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// modelPaths has names that are a file at one time and a directory at another.
var modelPaths = []string{"keep/a", "b", "d", "d/e", "d/f", "d/f/g", "with space", "line\nbreak", "-\xff"}

func editRandomPath(t *testing.T, random *rand.Rand, directory string) {
	t.Helper()
	name := modelPaths[random.IntN(len(modelPaths))]
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if info, err := os.Lstat(filepath.Join(directory, parent)); err == nil && !info.IsDir() {
			requireNoError(t, os.Remove(filepath.Join(directory, parent)))
		}
	}
	file := filepath.Join(directory, name)
	requireNoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	requireNoError(t, os.RemoveAll(file))
	content := fmt.Sprint("version", random.IntN(3)) // few values, so that both sides sometimes make the same edit
	switch random.IntN(5) {
	case 0:
	case 1:
		requireNoError(t, os.Symlink(content, file))
	case 2:
		requireNoError(t, os.WriteFile(file, []byte(content), 0o700))
	default:
		requireNoError(t, os.WriteFile(file, []byte(content), 0o600))
	}
}

// predictTransfer updates destination and base as a transfer should, and returns the conflicts.
func predictTransfer(source, destination, base map[string]string) (conflicts []string) {
	for _, isDeletion := range []bool{true, false} {
		for _, name := range modelPaths {
			if (source[name] == "") != isDeletion || source[name] == destination[name] || source[name] == base[name] {
				continue
			}
			isBlocked := !isDeletion && slices.ContainsFunc(slices.Collect(maps.Keys(destination)), func(other string) bool {
				return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
			})
			switch {
			case destination[name] != base[name] || isBlocked:
				conflicts = append(conflicts, name)
			case isDeletion:
				delete(destination, name)
			default:
				destination[name] = source[name]
			}
		}
	}
	for _, name := range modelPaths {
		if source[name] == destination[name] {
			base[name] = source[name]
		}
	}
	slices.Sort(conflicts)
	return conflicts
}

func TestRandomEditsMatchModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t)
			runShell(t, f.project, "echo text >constant")
			f.push(t)
			base := map[string]string{}
			for step := range 25 {
				directories := []string{f.project, f.server.Root}
				for range random.IntN(4) {
					editRandomPath(t, random, directories[random.IntN(2)])
				}
				transfer := f.push
				if random.IntN(2) == 0 {
					transfer = f.pull
					slices.Reverse(directories)
				}
				source := readFiles(t, directories[0])
				expected := readFiles(t, directories[1])
				expectedConflicts := predictTransfer(source, expected, base)
				result := transfer(t)
				if !slices.Equal(result.Conflicts, expectedConflicts) || len(result.Failures) > 0 {
					t.Fatalf("step %d: got %+v, expected the conflicts %q", step, result, expectedConflicts)
				}
				if actual := readFiles(t, directories[1]); !maps.Equal(actual, expected) {
					t.Fatalf("step %d: the destination has %q, expected %q", step, actual, expected)
				}
				if actual := readFiles(t, directories[0]); !maps.Equal(actual, source) {
					t.Fatalf("step %d: the source has %q, expected %q", step, actual, source)
				}
			}
		})
	}
}
