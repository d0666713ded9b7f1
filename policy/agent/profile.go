// Package agent describes coding agents: where each keeps its state, which hosts and keys it needs, and how its shell
// tool is wrapped. A new agent is one new file in the directory profiles, or in the user's own.
//
// It is not a supported API.
package agent

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/hostenv"
)

// Profile describes one agent. A path in it is a list of templates for [hostenv.Host.ExpandTemplate], separated by "|",
// of which the first that has a value applies. A relative one starts at Home.
type Profile struct {
	Version int `json:"version"`
	// Name is that of the profile's file.
	Name  string `json:"-"`
	Title string `json:"title"`
	// Program is started with Args, followed by the user's arguments.
	Program string            `json:"program"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`

	Home string `json:"home"`
	// State are further directories that the agent may write, and commands may not read.
	State []string `json:"state"`
	// StateFiles are files of that kind, with the content that a missing one gets.
	StateFiles map[string]string `json:"stateFiles"`
	// Caches hold code that the agent unpacks or downloads. Its changes to them are kept for the project only.
	Caches []string `json:"caches"`
	// Protected are the paths, or globs, from which the agent starts programs. Changes to them are quarantined.
	Protected []string `json:"protected"`
	// Filtered are protected files in which the agent may change some keys.
	Filtered map[string]autoexec.KeyFilter `json:"filtered"`
	// Readable are the paths, or globs, that commands may read too.
	Readable []string `json:"readable"`
	// Exchange are the directories through which the agent passes files to its commands. Both get a private one.
	// Commands cannot write one that is also in Readable, such as a directory on the agent's PATH.
	Exchange []string `json:"exchange"`
	// Hidden are directories under /tmp of which the agent gets its own instance.
	Hidden []string `json:"hidden"`

	Hosts      []string `json:"hosts"`
	LocalHosts []string `json:"localHosts"`
	// Keys maps each variable that holds an API key to its hosts. "$NAME" is the host of the URL in that variable.
	Keys map[string][]string `json:"keys"`
	// KeyPrefixes are kept in front of a placeholder token, for an agent that tells kinds of keys apart by them.
	KeyPrefixes []string `json:"keyPrefixes"`
	// Endpoints are the variables whose URLs the agent may reach, also on the local network.
	Endpoints []string `json:"endpoints"`
	// PrivateEnv are the variables that the agent sets and that its commands must not get.
	PrivateEnv []string `json:"privateEnv"`

	Install Install `json:"install"`
	Check   Check   `json:"check"`
}

// Install describes how `sluice agent install` wraps the agent's shell tool.
// In its strings, {shell} is the agent's link to sluice-sh, {sluice-sh} the program itself, {hook} the hook's
// command, and {tmp} the path of TmpDir.
type Install struct {
	Edits []Edit `json:"edits"`
	// Hook is the format of the hook's input and output. It is empty if the agent calls sluice-sh itself.
	Hook HookFormat `json:"hook"`
	// TmpDir is a directory of the host that both the agent and its commands write.
	TmpDir string `json:"tmpDir"`
	// Readable are paths that commands may read, in addition to [Profile.Readable].
	Readable []string `json:"readable"`
	// Switches are the settings that turn the wrapping off.
	Switches []Switch `json:"switches"`
	// Notes are shown after an install.
	Notes []string `json:"notes"`
}

// HookFormat names the payloads of an agent's hook.
type HookFormat string

// The hook formats.
const (
	CodexHook   HookFormat = "codex"
	GeminiHook  HookFormat = "gemini"
	CopilotHook HookFormat = "copilot"
)

// Switch is a key that overrides what an install has set.
type Switch struct {
	// Files are relative to the project, unless they are templates.
	Files []string `json:"files"`
	// Key is a JSON pointer.
	Key string `json:"key"`
	// Value is the JSON text of the value that does so. If it is empty, any value does.
	Value string `json:"value"`
}

// Check describes how to run the agent for one prompt against a mock model. In its strings, {url} is the model's URL,
// and {dir} a temporary directory.
type Check struct {
	Args []string          `json:"args"`
	Env  map[string]string `json:"env"`
	// Overrides are values by JSON pointer, for files directly in [Profile.Home]. If there are any, {dir} gets a copy of
	// that directory with them, which Env must select.
	Overrides map[string]map[string]json.RawMessage `json:"overrides"`
	// Hint is shown if the command was not confined, and no Switch explains that.
	Hint string `json:"hint"`
}

// ExpandPath returns the absolute path for a path in the profile, or "" if none of its variables is set.
func (p *Profile) ExpandPath(host *hostenv.Host, text string) string {
	for template := range strings.SplitSeq(text, "|") {
		if !IsTemplate(template) && text != p.Home {
			return filepath.Join(p.ExpandPath(host, p.Home), template)
		}
		if !IsTemplate(template) {
			continue
		}
		if path := host.ExpandTemplate(template); path != "" {
			return path
		}
	}
	return ""
}

// IsTemplate reports whether path is independent of a base directory.
func IsTemplate(path string) bool { return strings.IndexAny(path, "/~$") == 0 }

// ExpandPaths is [Profile.ExpandPath] for a list, which also replaces each glob with its matches.
func (p *Profile) ExpandPaths(host *hostenv.Host, texts []string) []string {
	var paths []string
	for _, text := range texts {
		path := p.ExpandPath(host, text)
		if strings.Contains(text, "*") {
			matches, _ := filepath.Glob(path) // an invalid pattern has no match
			paths = append(paths, matches...)
		} else if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// ListStatePaths returns the directories and files that only the agent may use.
func (p *Profile) ListStatePaths(host *hostenv.Host) []string {
	return p.ExpandPaths(host, slices.Concat([]string{p.Home}, p.State, slices.Sorted(maps.Keys(p.StateFiles))))
}
