package pathhint

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathutil"
)

// credentialLocations are the path templates of well-known credentials and host sockets.
var credentialLocations = []string{
	"~/.ssh", "~/.gnupg", "~/.aws", "~/.azure", "~/.kube", "~/.docker", "~/.netrc", "~/.git-credentials", "~/.npmrc",
	"~/.yarnrc.yml", "~/.pypirc", "~/.pgpass", "~/.my.cnf", "~/.vault-token", "~/.password-store", "~/.mozilla",
	"~/.terraform.d", "~/.gem/credentials", "~/.m2/settings.xml", "~/.m2/settings-security.xml",
	"~/.gradle/gradle.properties", "~/.cargo/credentials", "~/.cargo/credentials.toml", "~/.bash_history",
	"~/.zsh_history", "~/.claude", "~/.claude.json", "~/.codex", "~/.copilot", "~/Library/Keychains",
	"$CONFIG/gh", "$CONFIG/gcloud", "$CONFIG/git/credentials", "$CONFIG/google-chrome", "$CONFIG/chromium",
	"$CONFIG/op", "$CONFIG/rclone", "$DATA/keyrings", "/run", "/var/run",
}

// mixedDirectories are the credentialLocations that have credentials at their top level only,
// so that a hint may grant a subdirectory.
var mixedDirectories = []string{
	"~/.claude", "~/.codex", "~/.copilot", "~/.docker", "~/.terraform.d", "/run", "/var/run",
}

// keyDirectoryNames identify a directory of keys wherever it is, such as in a Windows profile under WSL.
var keyDirectoryNames = []string{".ssh", ".gnupg", ".aws"}

// MayContainCredentials reports whether the name of path suggests a secret,
// or path is above or under a well-known location of credentials or host sockets.
func MayContainCredentials(host *hostenv.Host, path string) bool {
	name := filepath.Base(path)
	if redact.IsSecretName(name) || strings.HasPrefix(name, ".env") || strings.HasPrefix(name, "id_") ||
		slices.Contains([]string{".pem", ".p12", ".pfx", ".sock"}, filepath.Ext(name)) {
		return true
	}
	return slices.ContainsFunc(credentialLocations, func(template string) bool {
		location := pathutil.Resolve(host.ExpandTemplate(template)).Path
		return pathutil.Within(path, location) || pathutil.Within(location, path)
	})
}

// credentialPath is a file or directory that contains credentials.
type credentialPath struct {
	path string
	// isRecursive is set if every subdirectory may contain credentials too.
	isRecursive bool
}

// listCredentialPaths returns the known locations of credentials, each as written and with its symlinks resolved.
func listCredentialPaths(host *hostenv.Host) []credentialPath {
	var paths []credentialPath
	for _, template := range slices.Concat(credentialLocations, []string{"$GNUPGHOME", "$PASSWORD_STORE_DIR"}) {
		path := host.ExpandTemplate(template)
		if path == "" {
			continue
		}
		isRecursive := !slices.Contains(mixedDirectories, template)
		paths = append(paths, credentialPath{path, isRecursive}, credentialPath{pathutil.Resolve(path).Path, isRecursive})
	}
	return paths
}

func isInSSHDirectory(host *hostenv.Host, path string) bool {
	sshDirectory := host.ExpandTemplate("~/.ssh")
	return pathutil.Within(path, sshDirectory) || pathutil.Within(path, pathutil.Resolve(sshDirectory).Path)
}

func isPublicSSHFile(name string) bool {
	return name == "config" || name == "allowed_signers" ||
		strings.HasPrefix(name, "known_hosts") || strings.HasSuffix(name, ".pub")
}
