package discovery

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
)

const (
	maxSSHIncludeDepth = 8
	// sshConfigPrefix precedes the user's options, because the first value of an option applies.
	// ssh exits if it cannot create its control socket in ~/.ssh.
	sshConfigPrefix = "ControlPath none\nUpdateHostKeys no\n"
)

var sshAgentSource = settings.Source{Origin: settings.FromTool, Name: "ssh agent"}

// AddSSHAgent grants the ssh agent's socket and the files in ~/.ssh that contain no private key.
func AddSSHAgent(ctx *resolution.Context) {
	socket, isSafe := ctx.Taint.ResolveDiscovered(ctx.Host.Abs(ctx.Host.Getenv("SSH_AUTH_SOCK"), ctx.Dir))
	if isSafe && socket.Mode&fs.ModeSocket != 0 {
		ctx.Paths.AddDefaultGrant(socket, pathrule.Rule{Level: pathrule.ReadOnly, Source: sshAgentSource})
	} else {
		ctx.AddNote("no ssh agent is granted (%s), because SSH_AUTH_SOCK does not name a socket", sshAgentSource)
	}
	sshDir := ctx.Host.ExpandTemplate("~/.ssh")
	entries, _ := os.ReadDir(sshDir) // the directory is optional
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(sshDir, name)
		isPublic := strings.HasSuffix(name, ".pub") || strings.HasPrefix(name, "known_hosts") || name == "allowed_signers"
		if isPublic && !mayContainPrivateKey(ctx.Taint.ReadConfig(path)) {
			ctx.GrantReadOnly(path, sshAgentSource)
		}
	}
	grantSSHConfig(ctx, filepath.Join(sshDir, "config"), 0)
}

// mayContainPrivateKey reports true for nil, the content of a file that could not be read.
func mayContainPrivateKey(content []byte) bool {
	return content == nil || bytes.Contains(content, []byte("PRIVATE KEY")) ||
		bytes.Contains(content, []byte("PuTTY-User-Key-File"))
}

// grantSSHConfig grants the ssh_config(5) file at path and, unless it is tainted, the files that it includes.
func grantSSHConfig(ctx *resolution.Context, path string, includeDepth int) {
	content := ctx.Taint.ReadConfig(path)
	if mayContainPrivateKey(content) || includeDepth > maxSSHIncludeDepth {
		return
	}
	ctx.GrantContent(path, sshConfigPrefix+string(content), sshAgentSource)
	if ctx.Taint.IsTainted(ctx.Resolve(path).Path) {
		return
	}
	for _, pattern := range listSSHIncludes(string(content)) {
		// A malformed pattern matches nothing.
		matches, _ := filepath.Glob(ctx.Host.Abs(pattern, ctx.Host.ExpandTemplate("~/.ssh")))
		for _, match := range matches {
			grantSSHConfig(ctx, match, includeDepth+1)
		}
	}
}

// listSSHIncludes returns the patterns of the Include directives in config.
func listSSHIncludes(config string) []string {
	var patterns []string
	for line := range strings.Lines(config) {
		words := strings.Fields(line)
		if len(words) == 0 || !strings.EqualFold(words[0], "Include") {
			continue
		}
		for _, word := range words[1:] {
			patterns = append(patterns, strings.Trim(word, `"`))
		}
	}
	return patterns
}
