package settings

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/sluice/sluice/policy/textutil"
)

// foreignFormat describes the settings of another sandbox. sluice ignores the top-level keys that it does not know,
// so it would otherwise run without the restrictions in such a file.
type foreignFormat struct {
	product string
	// keys are dotted paths from the top of a JSON file. Neither sluice nor Copilot CLI has any of them.
	keys string
	// pattern matches a file that is not JSON. Its first group is the text to quote.
	pattern string
	// isImportable is set if `sluice config import` converts the format.
	isImportable bool
}

// foreignFormats is searched in order, so a format precedes those whose keys it shares.
var foreignFormats = []foreignFormat{
	{product: "Claude Code", isImportable: true, keys: `sandbox.network.allowedDomains sandbox.network.deniedDomains
		sandbox.network.allowUnixSockets sandbox.network.allowLocalBinding sandbox.filesystem.allowWrite
		sandbox.filesystem.denyWrite sandbox.filesystem.allowRead sandbox.filesystem.denyRead sandbox.excludedCommands
		sandbox.autoAllowBashIfSandboxed sandbox.allowUnsandboxedCommands sandbox.enableWeakerNestedSandbox`},
	{product: "MXC", keys: `containment process.commandLine network.defaultPolicy`},
	{product: "nono", keys: `meta.name workdir.access security.groups groups.include filesystem.read filesystem.write
		network.block network.network_profile network.allow_domain`},
	{product: "fence", keys: `command.deny command.allow filesystem.defaultDenyRead`},
	{product: "fence or nono", keys: `extends`},
	{product: "sandbox-runtime or fence", isImportable: true, keys: `network.allowedDomains network.deniedDomains
		filesystem.allowWrite filesystem.denyWrite filesystem.allowRead filesystem.denyRead
		ignoreViolations enableWeakerNestedSandbox`},
	{product: "Cursor", keys: `additionalReadwritePaths additionalReadonlyPaths networkPolicy disableTmpWrite type
		sandbox.mode sandbox.networkAccess`},
	{product: "Gemini CLI", keys: `tools.sandbox tools.sandboxAllowedPaths tools.sandboxNetworkAccess tools.exclude
		tools.core security.toolSandboxing security.folderTrust`},
	{product: "opencode", keys: `permission`},
	{
		product: "Codex",
		keys:    `sandbox_mode sandbox_workspace_write approval_policy default_permissions`,
		pattern: `(?m)^\s*\[?(sandbox_mode|sandbox_workspace_write|approval_policy|default_permissions|permissions)\b`,
	},
	{product: "Seatbelt", pattern: `(?m)^\s*(\(version 1\))`},
	{product: "Firejail", pattern: `(?m)^(noblacklist|blacklist|whitelist|caps\.drop) `},
}

// permissionRules are the restrictions that Claude Code and Cursor keep outside "sandbox".
// Copilot CLI has the same keys in its managed settings.
var permissionRules = foreignFormat{
	product:      "Claude Code or Cursor",
	keys:         `permissions.deny permissions.ask permissions.allow`,
	isImportable: true,
}

// checkFormat returns an error if the document is in another sandbox's format.
func (d *Document) checkFormat() error {
	formats := foreignFormats
	if !d.isCopilotFormat() {
		formats = append(slices.Clone(formats), permissionRules)
	}
	for _, format := range formats {
		for key := range strings.FieldsSeq(format.keys) {
			if value := d.root.Find("/" + strings.ReplaceAll(key, ".", "/")); value != nil {
				return format.newError(d.locate(value), key)
			}
		}
	}
	return nil
}

// isCopilotFormat reports whether the document can only be meant for Copilot CLI or sluice.
func (d *Document) isCopilotFormat() bool {
	if d.Source.Origin == FromManaged && d.root.Find("/"+RootKey) != nil {
		return true
	}
	return d.root.Find("/"+RootKey+"/userPolicy") != nil || filepath.Base(filepath.Dir(d.Source.Name)) == ".copilot"
}

// checkTextFormat returns an error if text, which is not JSON, is in another sandbox's format.
func checkTextFormat(text []byte, source Source) error {
	for _, format := range foreignFormats {
		if format.pattern == "" {
			continue
		}
		if match := regexp.MustCompile(format.pattern).FindSubmatch(text); match != nil {
			return format.newError(source, string(match[1]))
		}
	}
	return nil
}

func (f foreignFormat) newError(source Source, key string) error {
	hint := fmt.Sprintf("write the rules under %s.userPolicy; sluice config schema lists the keys", RootKey)
	// A file that every command loads cannot be the source and the destination of an import.
	if f.isImportable && source.Origin == FromFile {
		hint = "convert it with " + textutil.QuoteWords("sluice", "config", "import", source.Name)
	} else if f.isImportable {
		hint = "move the file, and convert it with sluice config import FILE"
	}
	return &textutil.HintError{
		Err:  source.Errorf("%q is a setting of %s, whose format sluice does not read", key, f.product),
		Hint: hint,
	}
}

// StandardizeForeign returns another program's settings file as standard JSON in UTF-8.
func StandardizeForeign(data []byte, source Source) ([]byte, error) {
	text := append(textutil.DecodeText(data), '\n')
	if measureDepth(text) > maxDepth {
		return nil, source.Errorf("nested deeper than the limit of %d levels", maxDepth)
	}
	standardText, err := hujson.Standardize(text)
	if err != nil {
		return nil, newSyntaxError(source, err)
	}
	if !utf8.Valid(standardText) {
		return nil, source.Errorf("the text is not UTF-8; save the file in that encoding")
	}
	return standardText, nil
}

// findMisplacedKey returns the setting or group that a top-level name refers to. Generic names, which other programs
// may use in a shared file, refer to none.
func findMisplacedKey(name string) (key Key, found bool) {
	for _, group := range []Key{"userPolicy", "userPolicy.filesystem", "userPolicy.network"} {
		if strings.EqualFold(name, group.lastComponent()) {
			return group, true
		}
	}
	for _, info := range Keys {
		if info.Key != Enabled && strings.EqualFold(name, info.Key.ShortName()) {
			return info.Key, true
		}
	}
	return "", false
}
