package workspace

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// regenerableDirs maps the name of a directory that tools rebuild to the files, relative to it, of which one must
// exist. A name without any is used for nothing else.
var regenerableDirs = map[string][]string{
	"node_modules":  nil,
	".pnpm-store":   nil,
	".next":         nil,
	".nuxt":         nil,
	".svelte-kit":   nil,
	".turbo":        nil,
	".parcel-cache": nil,
	".venv":         nil,
	"venv":          {"pyvenv.cfg"},
	"__pycache__":   nil,
	".tox":          nil,
	".mypy_cache":   nil,
	".pytest_cache": nil,
	".ruff_cache":   nil,
	".gradle":       nil,
	"target":        {"CACHEDIR.TAG", "../Cargo.toml", "../pom.xml", "../build.sbt"},
}

// IsRegenerable reports whether the directory at path holds only what a package manager or a compiler can recreate.
func IsRegenerable(path string) bool {
	_, name := splitPath(path)
	markers, isListed := regenerableDirs[name]
	if !isListed || strings.Contains(path, "/.git/") { // a branch can have any name
		return false
	}
	return markers == nil || slices.ContainsFunc(markers, func(marker string) bool {
		return pathutil.Exists(path + "/" + marker)
	})
}
