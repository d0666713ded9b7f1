package discovery

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	sshIncludeDir = "/etc/ssh/ssh_config.d"
	passwdFile    = "/etc/passwd"
)

// AddAccount generates the files without which ssh and other programs reject a non-root user in a user namespace.
func AddAccount(ctx *resolution.Context) {
	if os.Geteuid() == 0 {
		return
	}
	copySSHIncludes(ctx)
	addPasswdEntry(ctx)
}

// copySSHIncludes replaces the files in sshIncludeDir with copies that the user owns. In a user namespace root's files
// belong to the overflow UID, and ssh refuses to include those.
func copySSHIncludes(ctx *resolution.Context) {
	entries, _ := os.ReadDir(sshIncludeDir) // the directory is optional
	for _, entry := range entries {
		path := filepath.Join(sshIncludeDir, entry.Name())
		if content, err := pathutil.ReadRegularFile(path, maxConfigBytes); err == nil {
			ctx.ReplaceFile(path, string(content), systemSource)
		}
	}
}

// addPasswdEntry adds a user from a directory service to passwdFile, because the service's socket is not granted.
func addPasswdEntry(ctx *resolution.Context) {
	content, err := pathutil.ReadRegularFile(passwdFile, maxConfigBytes)
	if err != nil {
		return
	}
	passwd := string(content)
	uid := strconv.Itoa(os.Geteuid())
	name := ctx.Host.Getenv("USER")
	isListed := strings.Contains(passwd, ":x:"+uid+":") || strings.Contains(passwd, ":*:"+uid+":")
	if isListed || name == "" || strings.ContainsAny(name+ctx.Host.Home, ":\n") {
		return
	}
	entry := fmt.Sprintf("%s:x:%s:%d::%s:/bin/sh\n", name, uid, os.Getegid(), ctx.Host.Home)
	ctx.ReplaceFile(passwdFile, passwd+entry, systemSource)
}
