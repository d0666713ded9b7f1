//go:build unix

package pathglob

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/settings"
)

func newTestHost(t *testing.T) *hostenv.Host {
	host, err := hostenv.New(t.TempDir(), []string{"HOME=/home/user", "KEYS=/keys"})
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func TestParse(t *testing.T) {
	host := newTestHost(t)
	for text, expected := range map[string]Pattern{
		" *.pem\r":       {Dir: "/p[1]", Glob: "**/*.pem"},
		"./*.pem":        {Dir: "/p[1]", Glob: "*.pem"},
		"!.env.example":  {Dir: "/p[1]", Glob: "**/.env.example"},
		"!a/b":           {Dir: "/p[1]/a", Glob: "b"},
		"../a/*/b/":      {Dir: "/a", Glob: "*/b", OnlyDir: true},
		"${KEYS}/**/$$*": {Dir: "/keys", Glob: "**/$*"},
		"/*.key":         {Dir: "/", Glob: "*.key"},
	} {
		if actual, err := Parse(host, settings.Entry{Text: text}, "/p[1]"); err != nil || actual != expected {
			t.Errorf("Parse(%q) = %+v, %v; expected %+v", text, actual, err, expected)
		}
	}
	for _, text := range []string{"!", "a/[*", "*/../a", "*//a", "$UNSET/*"} {
		if _, err := Parse(host, settings.Entry{Text: text}, "/"); err == nil {
			t.Errorf("Parse(%q) succeeded, expected an error", text)
		}
	}
}

// The oracle is doublestar's own walk, while the tree changes under a cache and under a watch.
func TestFinderAgreesWithWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 2))
	root := newTestHost(t).Dir
	names := []string{"a", "b", "c.pem", ".env"}
	cacheDir := t.TempDir()
	watching := new(Finder)
	watching.Watch()
	defer watching.Close()
	for range 100 {
		path := root
		for range 1 + random.IntN(3) {
			path = filepath.Join(path, names[random.IntN(len(names))])
		}
		_ = os.RemoveAll(path) // an operation fails if a parent is a file, which tests the same
		if random.IntN(4) > 0 && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
			_ = os.WriteFile(path, nil, 0o600)
		}
		for _, glob := range []string{"**/*.pem", "a/**/{b,.env}"} {
			expected, _ := doublestar.FilepathGlob(root + "/" + glob)
			slices.Sort(expected)
			for _, finder := range []*Finder{watching, {CacheDir: cacheDir}} {
				actual, err := finder.FindRecursive(root, []Pattern{{Dir: root, Glob: glob}})
				if err != nil || !slices.Equal(actual, slices.Compact(expected)) {
					t.Fatalf("%s matches %s (%v), expected %s", glob, strings.Join(actual, " "), err, expected)
				}
			}
		}
	}
}
