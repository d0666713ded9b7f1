package discovery

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/internal/taint"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// installDirs are where version and package managers keep the targets of their shims and symlinks.
var installDirs = []pathRef{
	inHome(".local/lib"), inHome(".nvm"), inHome(".pyenv"), inHome(".rbenv"), inHome(".rustup"), inHome(".asdf"),
	inHome(".tool-versions"), inHome(".volta"), inHome(".sdkman"), inHome(".nix-profile"), inHome(".local/pipx"),
	inHome(".linuxbrew"), inData("mise"), inState("mise/trusted-configs"), inData("pipx"), inData("uv/python"),
	inData("uv/tools"), inData("fnm"), newAbsolutePathRef("/home/linuxbrew/.linuxbrew"),
	inVariable("PNPM_HOME", "global"), inVariable("PNPM_HOME", "store"),
}

// installMarkerFiles identify the parent of a bin directory as one program's install, without files of the user's.
var installMarkerFiles = []string{
	"pyvenv.cfg", "conda-meta", "lib/node_modules", "pkg/tool", "jmods", "lib/modules", "lib/rustlib", "Cellar",
}

// prefixSubdirs are the parts that are granted of an install prefix that has none of installMarkerFiles.
var prefixSubdirs = []string{"lib", "lib64", "libexec", "include", "share", "boot", "conf"}

// maxBinSymlinks bounds the symlinks that are followed in one directory of PATH.
const maxBinSymlinks = 256

// candidatePath is a path to grant read-only if it exists. sourceName becomes the name of the rule's source.
type candidatePath struct{ path, sourceName string }

// grantInstalls makes the programs on PATH runnable.
func (t *Tools) grantInstalls() {
	host := t.ctx.Host
	var candidates []candidatePath
	for _, name := range slices.Concat(taint.ToolVariables, cabundle.Variables) {
		for _, path := range filepath.SplitList(host.Getenv(name)) {
			candidates = append(candidates, candidatePath{path, name})
		}
	}
	for _, directory := range installDirs {
		candidates = append(candidates, candidatePath{directory.expand(host, nil), "installs"})
	}
	for _, binDir := range append(filepath.SplitList(host.Getenv("PATH")), host.ExpandTemplate("~/.local/bin")) {
		for _, path := range t.listBinDirPaths(binDir) {
			candidates = append(candidates, candidatePath{path, "PATH"})
		}
	}
	// Shorter paths come first, so that one grant covers the paths under it.
	slices.SortStableFunc(candidates, func(a, b candidatePath) int { return len(a.path) - len(b.path) })
	for _, candidate := range candidates {
		if filepath.IsAbs(candidate.path) {
			t.ctx.GrantReadOnly(candidate.path, settings.Source{Origin: settings.FromTool, Name: candidate.sourceName})
		}
	}
}

// listBinDirPaths returns binDir, an entry of PATH, and the paths that its programs need.
// It returns nil if binDir is granted already, or must not be.
func (t *Tools) listBinDirPaths(binDir string) []string {
	if !filepath.IsAbs(binDir) || t.ctx.Host.IsOnWindowsDrive(binDir) {
		return nil
	}
	isGranted := t.ctx.Paths.Level(filepath.Clean(binDir)) == pathrule.ReadOnly || t.ctx.Paths.HasLink(binDir)
	if isGranted || !t.ctx.Exists(binDir) {
		return nil
	}
	resolved, isSafe := t.ctx.Taint.ResolveDiscovered(binDir)
	if !isSafe {
		return nil
	}
	installPaths := t.listInstallPaths(resolved.Path)
	paths := slices.Concat(installPaths, []string{binDir})
	if len(installPaths) > 0 && pathutil.Within(resolved.Path, installPaths[0]) {
		return paths
	}
	entries, _ := os.ReadDir(resolved.Path) // the command cannot list it either
	symlinks := slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Type() != fs.ModeSymlink })
	for _, entry := range symlinks[:min(len(symlinks), maxBinSymlinks)] {
		symlink := filepath.Join(resolved.Path, entry.Name())
		target, isSafe := t.ctx.Taint.ResolveDiscovered(symlink)
		if isSafe && target.Exists && target.Mode.IsRegular() && target.Mode&0o111 != 0 {
			paths = append(paths, t.listInstallPaths(filepath.Dir(target.Path))...)
			paths = append(paths, symlink)
		}
	}
	return paths
}

// listInstallPaths returns the directories of the install to which binDir, a directory of programs, belongs.
func (t *Tools) listInstallPaths(binDir string) []string {
	if parent, _, found := strings.Cut(binDir+pathutil.Separator, "/node_modules/"); found {
		return []string{parent + "/node_modules"}
	}
	prefix := filepath.Dir(binDir)
	isTooBroad := t.ctx.Host.ContainsHome(prefix) || prefix == filepath.Join(t.ctx.Host.Home, ".local")
	if filepath.Base(binDir) != "bin" || isTooBroad || t.ctx.Taint.IsTainted(prefix) {
		return nil
	}
	hasEntry := func(name string) bool { return t.ctx.Exists(filepath.Join(prefix, name)) }
	if slices.ContainsFunc(installMarkerFiles, hasEntry) {
		return []string{prefix}
	}
	isPrefix := hasEntry("lib") || hasEntry("libexec") || hasEntry("share")
	if !isPrefix || hasEntry(".git") {
		return nil
	}
	var paths []string
	for _, name := range prefixSubdirs {
		paths = append(paths, filepath.Join(prefix, name))
	}
	return paths
}
