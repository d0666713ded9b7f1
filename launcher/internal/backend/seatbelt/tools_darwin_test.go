package seatbelt

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/launcher/internal/backend/backendtest"
	"github.com/sluice/sluice/policy"
)

func (s *testSandbox) requireOutput(script, expected string) {
	s.t.Helper()
	if output, err := s.runScript(script); output != expected || err != nil {
		s.t.Errorf("%s: got %q, %v; expected %q", script, output, err, expected)
	}
}

// useHostPath makes the programs that the workflow installs available.
func useHostPath(options *policy.Options) {
	options.Environ = append(options.Environ, "PATH="+os.Getenv("PATH"), "JAVA_HOME="+os.Getenv("JAVA_HOME"))
}

func TestJavaConnectsToLoopbackAndCreatesTemporaryFiles(t *testing.T) {
	newTestSandbox(t, useHostPath).requireOutput(`cat >Fetch.java <<'END'
class Fetch { public static void main(String[] args) throws Exception {
  java.io.File.createTempFile("fetch", null);
  java.net.URI.create(args[0]).toURL().openStream().transferTo(System.out);
} }
END
java Fetch.java http://$ORIGIN/`, "served\n")
}

func TestXcrunShimsRunWithoutErrors(t *testing.T) {
	newTestSandbox(t).requireOutput(`echo 'int main(void) { return 0; }' >main.c
/usr/bin/cc main.c 2>&1 && ./a.out && /usr/bin/git add main.c 2>&1 && /usr/bin/python3 -c 'print("ok")' 2>&1
touch "$(getconf DARWIN_USER_TEMP_DIR)xcrun_db" || echo denied`, "ok\ndenied\n")
}

func TestFileWatcherReceivesEvents(t *testing.T) {
	newTestSandbox(t, useHostPath).requireOutput(`node -e '
fs.watch(".", {recursive: true}, () => { console.log("changed"); process.exit() })
setInterval(() => fs.writeFileSync("watched", "x"), 100)
setTimeout(() => process.exit(1), 30000)'`, "changed\n")
}

func TestLongPathIsDenied(t *testing.T) {
	directory := strings.Repeat("a", 150) + "/" + strings.Repeat("b", 150)
	s := newTestSandbox(t, func(options *policy.Options) {
		backendtest.RequireNoError(t, os.MkdirAll(filepath.Join(options.Dir, directory), 0o700))
		options.Deny = []string{directory + "/secret"}
	})
	s.requireOutput("cd "+directory+"; for name in secret SECRET control; do touch $name && echo $name; done", "control\n")
}

// TestCertificatesAreVerifiedWithoutTrustd uses a CA in the generated bundle, which also holds the run's CA.
func TestCertificatesAreVerifiedWithoutTrustd(t *testing.T) {
	origin := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "served\n")
	}))
	defer origin.Close()
	s := newTestSandbox(t, useHostPath, func(options *policy.Options) {
		caPath := filepath.Join(filepath.Dir(options.Dir), "ca.pem")
		caPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})
		backendtest.RequireNoError(t, os.WriteFile(caPath, caPEM, 0o600))
		options.Environ = append(options.Environ, "SSL_CERT_FILE="+caPath)
		options.AllowLocal = append(options.AllowLocal, origin.Listener.Addr().String())
	})
	request := "GH_TOKEN=dummy GH_NO_UPDATE_NOTIFIER=1 gh api " + origin.URL
	s.requireOutput(request, "served\n")
	s.requireOutput("GODEBUG=x509sslcertoverrideplatform=0 "+request+" 2>&1 | grep -o OSStatus", "OSStatus\n")
}
