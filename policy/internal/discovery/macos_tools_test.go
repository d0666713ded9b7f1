package discovery_test

import (
	"testing"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/policytest"
	"github.com/sluice/sluice/policy/pathrule"
)

func TestSelectedXcodeIsGrantedUnderAnyName(t *testing.T) {
	const framework = "Apps/Xcode-beta.app/Contents/SharedFrameworks/Base.framework/Base"
	for developerDir, expected := range map[string]pathrule.Level{
		"Apps/Xcode-beta.app/Contents/Developer": pathrule.ReadOnly,
		"Apps/Xcode-beta.app":                    pathrule.ReadOnly,
		"Apps":                                   pathrule.Denied,
	} {
		home := policytest.NewHome(t, map[string]string{
			"Apps/Xcode-beta.app/Contents/Developer/usr/bin/git": "",
			"Apps/Other.app/Contents/Info.plist":                 "",
			framework:                                            "",
		})
		home.System = hostenv.Darwin
		home.AddEnv("DEVELOPER_DIR=" + home.Path(developerDir))
		home.AssertLevels(home.Resolve("true"), map[string]pathrule.Level{
			framework:        expected,
			"Apps/Other.app": pathrule.Denied,
		})
	}
}

func TestMacOSToolsUsePrivateDirectoriesAndTheCABundle(t *testing.T) {
	home := policytest.NewHome(t, nil)
	home.System = hostenv.Darwin
	home.AddEnv("GODEBUG=http2client=0")
	resolved := home.Resolve("true")
	env := home.BuildEnv(resolved)
	if level := resolved.Paths.Level(env["xcrun_db"]); level != pathrule.ReadWrite {
		t.Errorf("xcrun_db=%q is %s, expected read/write", env["xcrun_db"], level)
	}
	policytest.AssertContains(t, env["JAVA_TOOL_OPTIONS"],
		"-Djava.net.preferIPv4Stack=true", `-Djava.io.tmpdir="`+resolved.StateDir)
	policytest.AssertContains(t, env["GODEBUG"], "x509sslcertoverrideplatform=1,http2client=0")
	policytest.AssertContains(t, env["SSL_CERT_FILE"], "/etc/")

	home.WriteSettings(`{"sandbox": {"userPolicy": {"seatbelt": {"systemTrustAccess": true}}}}`)
	if path := home.BuildEnv(home.Resolve("true"))["SSL_CERT_FILE"]; path != "" {
		t.Errorf("SSL_CERT_FILE = %q with systemTrustAccess, expected it to be unset", path)
	}
}
