package discovery

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/policy/pathutil"
)

func TestSelectPnpmStoreFollowsTheProjectMount(t *testing.T) {
	root := t.TempDir()
	project := filepath.Join(root, "volume", "work", "project")
	if err := os.MkdirAll(project, 0o700); err != nil {
		t.Fatal(err)
	}
	defaultStore := filepath.Join(root, "missing", "pnpm", "store")
	for mountPoint, expected := range map[string]string{
		root:                          defaultStore,
		filepath.Join(root, "volume"): filepath.Join(root, "volume", ".pnpm-store"),
		project:                       "",
	} {
		actual := selectPnpmStore(defaultStore, project, func(first, second string) bool {
			return pathutil.Within(first, mountPoint) == pathutil.Within(second, mountPoint)
		})
		if actual != expected {
			t.Errorf("store with a mount at %s = %q, expected %q", mountPoint, actual, expected)
		}
	}
}

func TestAddYAMLDefaultKeepsExistingSettings(t *testing.T) {
	for text, expected := range map[string]string{
		"":                   "storeDir: /store\n",
		"{}\n":               "storeDir: /store\n",
		"---\nretries: 7":    "retries: 7\nstoreDir: /store\n",
		"storeDir: relative": "storeDir: relative",
		"- item\n":           "- item\n",
	} {
		if actual := addYAMLDefault(text, "storeDir", "/store"); actual != expected {
			t.Errorf("addYAMLDefault(%q) = %q, expected %q", text, actual, expected)
		}
	}
}
