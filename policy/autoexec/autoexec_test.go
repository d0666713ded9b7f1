package autoexec_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice/sluice/policy/autoexec"
)

func TestDeepestEntryDecidesWritability(t *testing.T) {
	scope := autoexec.Scope{Writable: map[string]bool{"/p": true, "/p/docs": false, "/p/docs/out": true}}
	for path, expected := range map[string]bool{"/p/a": true, "/p/docs/a": false, "/p/docs/out/a": true, "/q": false} {
		if actual := scope.IsWritable(path); actual != expected {
			t.Errorf("IsWritable(%s) = %t, expected %t", path, actual, expected)
		}
	}
}

func TestOnlyGrantAtOrUnderProtectedPathIsExempt(t *testing.T) {
	for granted, expected := range map[string]bool{
		"/p/.codex": true, "/p/.codex/config": true, "/p/.codex/other": false, "/p": false,
	} {
		scope := autoexec.Scope{Exempt: []string{granted}}
		if actual := scope.IsExempt("/p/.codex/config", "/p/.codex"); actual != expected {
			t.Errorf("grant of %s: IsExempt = %t, expected %t", granted, actual, expected)
		}
	}
}

func TestGroupPathsAreInsideProject(t *testing.T) {
	for group := range autoexec.AllGroups() {
		for _, path := range slices.Concat(group.Paths, group.PersonalPaths) {
			if !filepath.IsLocal(path) {
				t.Errorf("%s has the path %q, expected a local path", group.Program, path)
			}
		}
	}
}
