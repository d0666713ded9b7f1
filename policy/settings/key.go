package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Key names a setting by its dotted path under "sandbox".
type Key string

// The settings.
const (
	Enabled              Key = "enabled"
	FailIfUnavailable    Key = "failIfUnavailable"
	AddWorkingDirectory  Key = "addCurrentWorkingDirectory"
	AllowNestedSandboxes Key = "allowNestedSandboxes"
	AllowBypass          Key = "allowBypass"
	SandboxMCP           Key = "sandboxMcpServers"
	SandboxLSP           Key = "sandboxLspServers"
	SystemTrustAccess    Key = "userPolicy.seatbelt.systemTrustAccess"
	KeychainAccess       Key = "userPolicy.seatbelt.keychainAccess"
	AllowDevTools        Key = "allowDevToolAccess"
	DevToolCaches        Key = "devToolCaches"
	PassEnv              Key = "passEnv"
	SSHAgent             Key = "auth.sshAgent"
	AuthGit              Key = "auth.git"
	AuthGH               Key = "auth.gh"
	// Secrets is written as an object of variables, each with its injectHosts. Its entries are NAME=HOST.
	Secrets           Key = "credentials.envVars"
	PublishPorts      Key = "userPolicy.network.publishPorts"
	ReadWritePaths    Key = "userPolicy.filesystem.readwritePaths"
	ReadOnlyPaths     Key = "userPolicy.filesystem.readonlyPaths"
	DeniedPaths       Key = "userPolicy.filesystem.deniedPaths"
	MaskedPaths       Key = "userPolicy.filesystem.maskedPaths"
	Checkpoints       Key = "checkpoints"
	AllowOutbound     Key = "userPolicy.network.allowOutbound"
	AllowLocalNetwork Key = "userPolicy.network.allowLocalNetwork"
	AllowedHosts      Key = "userPolicy.network.allowedHosts"
	AllowedLocalHosts Key = "userPolicy.network.allowedLocalHosts"
	BlockedHosts      Key = "userPolicy.network.blockedHosts"
	AllowedRequests   Key = "userPolicy.network.allowedRequests"
	BlockedRequests   Key = "userPolicy.network.blockedRequests"
	ProtectedBranches Key = "userPolicy.git.protectedBranches"
	ProxyURL          Key = "userPolicy.network.proxy.url"
	ProxyUser         Key = "userPolicy.network.proxy.username"
	ProxyPassword     Key = "userPolicy.network.proxy.password"
	NoProxy           Key = "userPolicy.network.proxy.noProxy"
	ProxyPAC          Key = "userPolicy.network.proxy.pac"
	ExtraCAs          Key = "userPolicy.network.extraCaCertificates"
	ManagedURL        Key = "managedSettingsUrl"
	MemoryLimit       Key = "limits.memory"
	ProcessLimit      Key = "limits.processes"
	CloudContext      Key = "cloud.context"
	CloudNamespace    Key = "cloud.namespace"
	CloudImage        Key = "cloud.image"
	CloudIdleTimeout  Key = "cloud.idleTimeout"
)

// Info returns the key's entry in [Keys], and whether there is one.
func (k Key) Info() (KeyInfo, bool) {
	for i := range Keys {
		if Keys[i].Key == k {
			return Keys[i], true
		}
	}
	return KeyInfo{}, false
}

// FindKey finds a setting by its full or short name.
func FindKey(name string) (KeyInfo, error) {
	key := Key(strings.TrimPrefix(name, RootKey+"."))
	for _, info := range Keys {
		if info.Key == key || info.Key.ShortName() == name {
			return info, nil
		}
	}
	return KeyInfo{}, fmt.Errorf("unknown setting %q; the nearest is %q", name, key.findNearest().ShortName())
}

// ShortName returns the key without its group prefixes, as messages show it.
func (k Key) ShortName() string {
	name := string(k)
	for _, group := range []string{"userPolicy.", "filesystem.", "network.", "seatbelt.", "git."} {
		name = strings.TrimPrefix(name, group)
	}
	return name
}

func (k Key) lastComponent() string { return string(k[strings.LastIndexByte(string(k), '.')+1:]) }

// isGroup reports whether k is a prefix of other keys.
func (k Key) isGroup() bool {
	return slices.ContainsFunc(Keys, func(info KeyInfo) bool { return strings.HasPrefix(string(info.Key), string(k)+".") })
}

// The values of devToolCaches.
const (
	PrivateCaches = "private"
	SharedCaches  = "shared"
)

// IsPaths reports whether the key is a list of path rules.
func (k Key) IsPaths() bool {
	info, _ := k.Info()
	return info.Syntax == SyntaxPathRule
}

// parent returns the group that contains k, or "" for a top-level key.
func (k Key) parent() Key { return k[:max(strings.LastIndexByte(string(k), '.'), 0)] }

// findNearest returns the key or group that k most likely means. It compares the last
// components, so that it finds a key in the wrong group as well as a misspelled one.
func (k Key) findNearest() Key {
	var nearest Key
	minDistance := -1
	for _, info := range Keys {
		for candidate := info.Key; candidate != ""; candidate = candidate.parent() {
			distance := computeEditDistance(k.lastComponent(), candidate.lastComponent())
			if minDistance < 0 || distance < minDistance {
				nearest = candidate
				minDistance = distance
			}
		}
	}
	return nearest
}

// computeEditDistance compares input with name, ignoring case. It truncates input to bound the cost.
func computeEditDistance(input, name string) int {
	const maxInputLength = 64
	return levenshtein.ComputeDistance(strings.ToLower(input[:min(len(input), maxInputLength)]), strings.ToLower(name))
}
