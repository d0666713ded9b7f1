//go:build unix

package workspace

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createRoot(t testing.TB) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	return root
}

func includeAll(string, bool) Action { return Include }

// changeRandomly makes one change under root. Many fail, which changes nothing.
func changeRandomly(random *rand.Rand, root string) {
	names := []string{"a", "b", "a-b", "c.pem"}
	choosePath := func() string {
		path := root
		for range 1 + random.IntN(3) {
			path += "/" + names[random.IntN(len(names))]
		}
		return path
	}
	path := choosePath()
	switch random.IntN(8) {
	case 0, 1:
		_ = os.MkdirAll(path, 0o755)
	case 2, 3:
		_ = os.WriteFile(path, make([]byte, random.IntN(100)), 0o644)
	case 4:
		_ = os.RemoveAll(path)
	case 5:
		_ = os.Rename(path, choosePath())
	case 6:
		_ = os.Symlink("missing", path)
	case 7:
		_ = os.Chmod(path, 0o700|fs.FileMode(random.IntN(0o100)))
	}
}

// describeEntry omits a directory's times and size, which a watched index does not follow.
func describeEntry(status Status) Status {
	if status.Mode.IsDir() {
		return Status{Mode: status.Mode, Inode: status.Inode}
	}
	return status
}

func walkFileSystem(t *testing.T, root string) map[string]Status {
	found := map[string]Status{}
	requireNoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		status, statusErr := ReadStatus(path)
		found[path] = describeEntry(status)
		return errors.Join(err, statusErr)
	}))
	return found
}

func TestIndexAndListingFollowRandomChanges(t *testing.T) {
	for _, isWatched := range []bool{false, true} {
		random := rand.New(rand.NewPCG(17, 1))
		root := createRoot(t)
		cacheFile := filepath.Join(t.TempDir(), "cache")
		isPEM := func(path string, _ bool) bool { return strings.HasSuffix(path, ".pem") }
		listing := OpenListing(root, cacheFile, "pem", isPEM)
		index := Index{Options: Options{Select: includeAll}}
		index.SetRoots([]string{root})
		if isWatched {
			index.Watch()
			listing.Watch()
			defer index.Close()
			defer listing.Close()
		}
		for round := range 300 {
			for range random.IntN(8) {
				changeRandomly(random, root)
			}
			changes, err := index.Scan(t.Context())
			requireNoError(t, err)
			requireNoError(t, DecodeChanges(AppendChanges(nil, changes), index.ApplyChange))
			indexed := map[string]Status{}
			for path, entry := range index.All() {
				indexed[path] = describeEntry(entry.Status)
			}
			expected := walkFileSystem(t, root)
			if !maps.Equal(indexed, expected) {
				t.Fatalf("watched %t, round %d: got %v, expected %v", isWatched, round, indexed, expected)
			}
			if !isWatched {
				listing = OpenListing(root, cacheFile, "pem", isPEM)
			}
			matches, err := listing.Refresh(t.Context())
			requireNoError(t, err)
			maps.DeleteFunc(expected, func(path string, _ Status) bool { return !isPEM(path, false) })
			if !slices.Equal(matches, slices.Sorted(maps.Keys(expected))) {
				t.Fatalf("watched %t, round %d: got the matches %q, expected %v", isWatched, round, matches, expected)
			}
		}
	}
}

func TestListingOmitsOnlyRegenerableDirectories(t *testing.T) {
	root := createRoot(t)
	for _, name := range []string{"node_modules/x", "rust/target/x", "rust/Cargo.toml", "docs/target/x", ".git/x"} {
		requireNoError(t, os.MkdirAll(filepath.Join(root, name), 0o755))
	}
	hasName := func(path string, _ bool) bool { return filepath.Base(path) == "x" }
	matches, err := OpenListing(root, filepath.Join(t.TempDir(), "cache"), "x", hasName).Refresh(t.Context())
	if expected := []string{root + "/docs/target/x"}; err != nil || !slices.Equal(matches, expected) {
		t.Errorf("got %q, %v; expected %q", matches, err, expected)
	}
}

func TestScanStopsAtMaxEntries(t *testing.T) {
	root := createRoot(t)
	requireNoError(t, os.MkdirAll(root+"/a/b/c", 0o755))
	for limit, expected := range map[int]error{2: ErrTooManyEntries, 3: nil} {
		index := Index{Options: Options{Select: includeAll, MaxEntries: limit}}
		index.SetRoots([]string{root})
		if _, err := index.Scan(t.Context()); !errors.Is(err, expected) {
			t.Errorf("MaxEntries %d: got %v, expected %v", limit, err, expected)
		}
	}
}

func FuzzDecodeChanges(f *testing.F) {
	f.Add(AppendChanges(nil, []Change{{Path: "/a", After: Entry{Status: Status{Inode: 1}}}, {Path: "/a/b"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var changes, decoded []Change
		if DecodeChanges(data, func(change *Change) { changes = append(changes, *change) }) != nil {
			return
		}
		err := DecodeChanges(AppendChanges(nil, changes), func(change *Change) { decoded = append(decoded, *change) })
		if err != nil || !slices.Equal(decoded, changes) {
			t.Errorf("got %v, %v; expected %v", decoded, err, changes)
		}
	})
}
