package commandenv

import (
	"strconv"

	"github.com/sluice/sluice/policy/internal/cabundle"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
)

// AddCABundle adds bundle to the sandbox as a file, and points Git to it. Unless isGitOnly is set,
// it also points the other tools to it, and every JVM to a trust store with the same certificates.
func AddCABundle(ctx *resolution.Context, bundle *cabundle.Bundle, isGitOnly bool) error {
	path := ctx.AddGeneratedFile("ca-bundle.pem", bundle.PEM)
	ctx.Env.Set("GIT_SSL_CAINFO", path)
	if isGitOnly {
		return nil
	}
	ctx.Env.Set("npm_config_cafile", path) // overrides the value in .npmrc
	for _, name := range cabundle.Variables {
		ctx.Env.Set(name, path)
	}
	replaceSystemBundle(ctx, bundle.PEM)
	trustStore, err := bundle.GetJKS()
	if err != nil {
		return err
	}
	trustStorePath := ctx.AddGeneratedFile("ca-bundle.jks", trustStore)
	AddJavaOptions(ctx, "-Djavax.net.ssl.trustStore="+strconv.Quote(trustStorePath))
	return nil
}

// replaceSystemBundle mounts bundlePEM over the system's CA bundle, because GnuTLS reads no environment variable.
// A system bundle that the policy denies or makes writable stays the host's.
func replaceSystemBundle(ctx *resolution.Context, bundlePEM string) {
	path := cabundle.FindSystemBundle()
	if path == "" {
		return
	}
	if level, grant, _ := ctx.Paths.Lookup(path); level == pathrule.ReadOnly {
		ctx.ReplaceFile(path, bundlePEM, grant.Source)
	}
}
