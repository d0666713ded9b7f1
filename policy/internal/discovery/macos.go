package discovery

import (
	"crypto/rand"
	"io/fs"
	"path/filepath"

	"github.com/sluice/sluice/policy/internal/commandenv"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// The macOS backend has no mounts, so a rule can expose only the host's own path. Private directories and generated
// files are in the project's state directory instead, and environment variables point to them.
// This file has no build constraint, so that it can be tested on any system.

// macOSSystemDirs omits /System itself, under which the data volume is mounted.
var macOSSystemDirs = []string{
	"/usr", "/bin", "/sbin", "/etc", "/opt", "/nix/store", "/System/Library", "/System/Cryptexes",
	"/System/Volumes/Preboot/Cryptexes", "/System/iOSSupport", "/Library/Apple", "/Library/Developer",
	"/Library/Frameworks", "/Library/Java", "/Library/Perl", "/Library/Python", "/Library/Ruby",
	"/Applications/Xcode.app", "/Library/Preferences/com.apple.dt.Xcode.plist", "/var/db/timezone", "/var/db/dyld",
	"/var/db/xcode_select_link", "/var/select",
}

// addMacOSStateDirs sets the project's temporary directory and the directory for generated files.
func addMacOSStateDirs(ctx *resolution.Context) {
	tmpDir := filepath.Join(ctx.StateDir, "tmp")
	ctx.Paths.AddGrant(&pathrule.Rule{
		Path:   tmpDir,
		Level:  pathrule.ReadWrite,
		Source: systemSource,
		Create: true,
		Mode:   fs.ModeDir,
	})
	ctx.GeneratedDir = filepath.Join(ctx.StateDir, "run-"+rand.Text())
	ctx.Env.Set("TMPDIR", tmpDir+pathutil.Separator)
	ctx.Env.Set("TMPPREFIX", tmpDir+"/zsh")
}

func grantKeychains(ctx *resolution.Context) {
	source := settings.Source{Origin: settings.FromTool, Name: "keychain"}
	for template, level := range map[string]pathrule.Level{
		"/Library/Keychains":  pathrule.ReadOnly,
		"/var/db/mds":         pathrule.ReadOnly,
		"~/Library/Keychains": pathrule.ReadWrite,
	} {
		if resolved := ctx.Resolve(ctx.Host.ExpandTemplate(template)); resolved.Exists {
			ctx.Paths.AddGrant(&pathrule.Rule{Path: resolved.Path, Level: level, Source: source, Mode: resolved.Mode})
		}
	}
}

// grantStateDir grants the directory name among the project's caches, and returns its path.
func (t *Tools) grantStateDir(name string, source settings.Source) string {
	directory := filepath.Join(t.ctx.StateDir, CachesDir, name)
	t.ctx.Paths.SetGrant(&pathrule.Rule{
		Path:   directory,
		Level:  pathrule.ReadWrite,
		Source: source,
		Create: true,
		Mode:   fs.ModeDir,
	})
	return directory
}

// redirectTool points the variables and Java properties of definition to private directories.
func (t *Tools) redirectTool(definition *tool) {
	for _, name := range definition.redirectProperties {
		commandenv.AddJavaOptions(t.ctx, "-D"+name+`="`+t.grantStateDir(name, definition.source())+`"`)
	}
	for _, name := range definition.redirectVariables {
		t.ctx.Env.Set(name, t.grantStateDir(name, definition.source()))
	}
}

// redirectConfig makes the redacted content of the file at path available to its tool, and reports whether it could.
// preferred is the first path at which the tool looks for the file.
func (t *Tools) redirectConfig(preferred pathRef, path string, redacted redact.Result, source settings.Source) bool {
	isVariable := preferred.kind == baseVariable
	switch {
	case isVariable && preferred.suffix == "":
		t.ctx.Env.Set(preferred.base, t.ctx.AddGeneratedFile(preferred.base, redacted.Text))
	case isVariable && t.ctx.Env.Get(preferred.base) != "": // the file is in a directory that was redirected
		copyPath := filepath.Join(t.ctx.Env.Get(preferred.base), preferred.suffix)
		t.ctx.Paths.SetGrant(&pathrule.Rule{
			Path:    copyPath,
			Level:   pathrule.ReadWrite,
			Source:  source,
			Backing: pathrule.BackingGenerated,
			Content: redacted.Text,
		})
	case !redacted.HasSecrets:
		t.ctx.GrantReadOnly(path, source)
	default:
		t.ctx.AddWarning("%s is not granted, because it may hold a token "+
			"and its tool has no variable to point at a copy", path)
		return false
	}
	return true
}
