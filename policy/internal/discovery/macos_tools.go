package discovery

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/internal/commandenv"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathutil"
)

// xcodeSelectLinks point to the developer directory that xcode-select has set. The name depends on the release.
var xcodeSelectLinks = []string{"/var/db/xcode_select_link", "/var/select/developer_dir"}

// configureMacOSTools adapts the tools that ignore TMPDIR or depend on a system service that the profile denies.
// It must follow addMacOSStateDirs.
func configureMacOSTools(ctx *resolution.Context, hasSystemTrust bool) {
	grantDeveloperDirs(ctx)
	// These default to the user's directories under /var/folders. The host's xcrun cache must stay unwritable,
	// because it names the programs that /usr/bin/git and the other shims execute outside the sandbox.
	tmpDir := filepath.Clean(ctx.Env.Get("TMPDIR"))
	ctx.Env.Set("xcrun_db", filepath.Join(tmpDir, "xcrun_db"))
	ctx.Env.SetDefault("CLANG_MODULE_CACHE_PATH", filepath.Join(tmpDir, "clang-modules"))
	commandenv.AddJavaOptions(ctx, "-Djava.io.tmpdir="+strconv.Quote(tmpDir))
	// A JVM's dual-stack socket connects to ::ffff:127.0.0.1, which a profile's "localhost" does not match.
	commandenv.AddJavaOptions(ctx, "-Djava.net.preferIPv4Stack=true")
	// From Go 1.27, this makes a program read SSL_CERT_FILE instead of calling trustd, whatever its go.mod says.
	// The last occurrence of a setting applies, so the user's value takes precedence.
	goDebug := "x509sslcertoverrideplatform=1," + ctx.Host.Getenv("GODEBUG")
	ctx.Env.Set("GODEBUG", strings.TrimSuffix(goDebug, ","))
	if !hasSystemTrust {
		ctx.Env.SetDefault("SSL_CERT_FILE", cabundle.FindSystemBundle())
	}
}

// grantDeveloperDirs grants the selected Xcode under any name. Its tools load frameworks from the whole bundle.
func grantDeveloperDirs(ctx *resolution.Context) {
	for _, path := range append([]string{ctx.Host.Getenv("DEVELOPER_DIR")}, xcodeSelectLinks...) {
		if !filepath.IsAbs(path) {
			continue
		}
		target, isSafe := ctx.Taint.ResolveDiscovered(path)
		if !isSafe || !target.Exists {
			continue
		}
		directory := cmp.Or(findAppBundle(target.Path), target.Path)
		if ctx.Exists(directory+"/Contents/Developer/usr/bin") || ctx.Exists(directory+"/usr/lib/libxcrun.dylib") {
			ctx.Paths.AddLinks(target.Links)
			ctx.GrantReadOnly(directory, systemSource)
		}
	}
}

// findAppBundle returns the nearest application bundle that contains path, or "".
func findAppBundle(path string) string {
	for directory := range pathutil.Ancestors(path) {
		if filepath.Ext(directory) == ".app" {
			return directory
		}
	}
	return ""
}
