package diagnosis

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

var (
	// sandboxPrograms create a user namespace when they run without root.
	sandboxPrograms = []string{"bwrap", "podman", "buildah", "rootlesskit", "nsjail", "srt"}
	// browserPrograms do so unless they get --no-sandbox.
	browserPrograms = []string{"chromium", "chromium-browser", "chrome", "google-chrome", "electron"}

	getNamespaceErrorPattern = textutil.LazyRegexp(`(?i)no usable sandbox|SUID sandbox helper|` +
		`(namespace|unshare|cannot clone).*not permitted|no permissions? to creat\w+ (a )?new namespace`)
)

// checkUserNamespace finds a program that needs the user namespace that the seccomp filter denies.
func checkUserNamespace(e *Evidence) []Finding {
	if !e.Context.Host.HasMounts() || e.Settings.IsEnabled(settings.AllowNestedSandboxes) {
		return nil
	}
	fix := settings.Fix{{Key: settings.AllowNestedSandboxes}}
	hint := fix.String()
	switch {
	case slices.ContainsFunc(e.listCalls(browserPrograms...), usesBrowserSandbox):
		hint = "pass the browser --no-sandbox, or " + hint
	case slices.ContainsFunc(e.listCalls("unshare"), unsharesUser):
	case e.listCalls(sandboxPrograms...) != nil:
	case getNamespaceErrorPattern().MatchString(e.Output):
	default:
		return nil
	}
	return newFinding("the command needs a user namespace, and allowNestedSandboxes is off", hint, fix)
}

func usesBrowserSandbox(call []string) bool { return !hasArgument(call, "--no-sandbox") }

// unsharesUser reports whether the options in a call of unshare(1) select a user namespace.
func unsharesUser(call []string) bool {
	for _, word := range call[1:] {
		switch {
		case strings.HasPrefix(word, "--user"), strings.HasPrefix(word, "--map-"):
			return true
		case !strings.HasPrefix(word, "-"):
			return false
		case !strings.HasPrefix(word, "--") && strings.ContainsAny(word, "Urc"):
			return true
		}
	}
	return false
}
