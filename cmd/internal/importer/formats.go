package importer

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

func (c *converter) convertSandboxRuntime(root object) {
	c.result.Product = "sandbox-runtime"
	c.convertSandbox(root, "")
	c.requireAllowlist("network.allowedDomains")
	c.convertPathRules(c.restrictWorkingDirectory())
}

// convertClaudeCode converts root, which is the content of the file at path.
func (c *converter) convertClaudeCode(root object, path string) {
	c.result.Product = "Claude Code"
	settingsDir := pathutil.Resolve(filepath.Dir(path)).Path
	if !slices.Contains(c.listClaudeUserDirs(), settingsDir) && filepath.Base(settingsDir) == ".claude" {
		settingsDir = filepath.Dir(settingsDir)
		c.projectDir = settingsDir
	}
	if c.projectDir != "" && c.scope == policy.UserScope {
		c.addNote(Wider, path, "this project's grants would apply to every project; --project keeps them here")
	}
	hasSandbox := root.has("sandbox")
	sandbox := c.decodeObject(root.takeMember("sandbox"))
	if sandbox.has("userPolicy") && c.err == nil {
		c.err = errors.New("the file is in sluice's format already; pass it to --settings")
	}
	c.convertBoolean(sandbox.takeMember("enabled"), settings.Enabled)
	c.convertBoolean(sandbox.takeMember("failIfUnavailable"), settings.FailIfUnavailable)
	c.convertBoolean(sandbox.takeMember("allowUnsandboxedCommands"), settings.AllowBypass)
	c.convertSandbox(sandbox, settingsDir)
	c.convertPermissions(c.decodeObject(root.takeMember("permissions")), settingsDir)
	if hasSandbox || c.hasHostGrant {
		c.requireAllowlist("sandbox.network.allowedDomains")
	} else {
		c.addNote(Wider, "sandbox", "absent, so the internet is not restricted; another file of Claude Code may do that")
	}
	c.convertPathRules(true)
	delete(root.members, "$schema")
	if len(root.members) > 0 {
		c.addNote(Dropped, strings.Join(slices.Sorted(maps.Keys(root.members)), ", "), "not sandbox settings")
	}
}

// listClaudeUserDirs returns the directories that may hold the user's settings and login for Claude Code.
func (c *converter) listClaudeUserDirs() (directories []string) {
	host := c.policy.Host
	for _, directory := range []string{"~/.claude", host.Getenv("CLAUDE_CONFIG_DIR")} {
		if directory != "" {
			directories = append(directories, pathutil.Resolve(host.Abs(directory, host.Dir)).Path)
		}
	}
	return directories
}

// convertSandbox converts the keys that both products share. Relative paths start at baseDir, or if that is ""
// at the working directory.
func (c *converter) convertSandbox(sandbox object, baseDir string) {
	c.convertBoolean(sandbox.takeMember("allowNestedUserNamespaces"), settings.AllowNestedSandboxes)
	c.collectFilesystemRules(c.decodeObject(sandbox.takeMember("filesystem")), baseDir)
	c.convertNetwork(c.decodeObject(sandbox.takeMember("network")), baseDir)
	c.convertCredentials(c.decodeObject(sandbox.takeMember("credentials")), baseDir)
	c.noteRemainingMembers(sandbox)
}
