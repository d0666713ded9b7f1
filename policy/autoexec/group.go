// Package autoexec describes the files that a sandboxed command can write and that a program outside the sandbox
// later executes, such as Git hooks and an agent's project settings. It finds them; package policy computes a
// [Scope] for each command, and package fsguard/quarantine enforces it.
//
// It is not a supported API.
package autoexec

import (
	"iter"
	"slices"
)

// Group lists the project files from which one program starts other programs without a prompt,
// or which turn its sandbox off.
type Group struct {
	Program string `json:"program"`
	// Paths are relative to a project directory. A directory covers everything under it.
	Paths []string `json:"paths"`
	// PersonalPaths are like Paths, but are not committed, so Git never has to replace them.
	PersonalPaths []string `json:"personalPaths,omitempty"`
	// NeedsGitHook limits the group to repositories that have a hook installed, without which nothing reads it.
	NeedsGitHook bool `json:"-"`
}

// FormatReason returns the Reason of the rules for the group's paths.
func (g Group) FormatReason() string { return g.Program + " acts on it outside the sandbox" }

// groups is the table of protected project files. A new program is one new entry.
var groups = []Group{
	{
		Program: "Claude Code",
		Paths: []string{
			".claude/settings.json", ".claude/hooks", ".claude/commands", ".claude/agents", ".claude/skills",
			".claude/workflows", ".mcp.json",
		},
		PersonalPaths: []string{".claude/settings.local.json"},
	},
	{Program: "Codex", Paths: []string{".codex", ".agents"}},
	{Program: "Gemini CLI", Paths: []string{".gemini"}},
	{
		Program: "Copilot",
		Paths: []string{
			".github/hooks", ".github/copilot", ".github/agents", ".github/extensions", ".github/mcp.json",
			".github/lsp.json",
		},
	},
	{
		Program: "Cursor",
		Paths: []string{
			".cursor/hooks.json", ".cursor/hooks", ".cursor/mcp.json", ".cursor/sandbox.json", ".cursor/cli.json",
			".cursor/environment.json", ".cursor/worktrees.json",
		},
	},
	{
		Program: "opencode",
		Paths: []string{
			"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc",
			".opencode/package.json", ".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools",
			".opencode/agent", ".opencode/agents", ".opencode/command", ".opencode/commands",
		},
	},
	{Program: "VS Code", Paths: []string{".vscode/tasks.json", ".vscode/mcp.json", ".vscode/settings.json"}},
	{Program: "husky", Paths: []string{".husky"}},
	{Program: "pre-commit", Paths: []string{".pre-commit-config.yaml"}, NeedsGitHook: true},
	{
		Program: "lefthook",
		Paths: []string{
			"lefthook.yml", "lefthook.yaml", "lefthook.toml", "lefthook.json", ".lefthook.yml", ".lefthook.yaml",
			".lefthook", "lefthook-local.yml", ".lefthook-local.yml", ".lefthook-local",
		},
		NeedsGitHook: true,
	},
}

// AllGroups yields the table of protected project files. The caller must not modify the slices of a group.
func AllGroups() iter.Seq[Group] { return slices.Values(groups) }
