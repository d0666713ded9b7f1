//go:build unix

package quarantine

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// change is a difference between a target's baseline and the disk at one path.
type change struct {
	target        *target
	path          string
	before, after Entry
}

// decision is the state that a changed path is to have, with the explanation of anything that was rejected.
type decision struct {
	keep   Entry
	detail string
}

func acceptIf(isSafe bool, c change) decision {
	if isSafe {
		return decision{keep: c.after}
	}
	return decision{keep: c.before}
}

// decideChange returns the part of a change that cannot make a program outside the sandbox run the command's code.
func (m *Monitor) decideChange(c change) decision {
	switch {
	case c.target.Kind == projectFileKind:
		return m.decideProjectFile(c)
	case c.target.Kind == hooksKind && c.after.Type == Absent: // a hook is in no commit, so it would be lost
		isUsers := c.before.Type != Opaque && c.before.equal(c.target.Initial[c.path])
		return acceptIf(!isUsers || !m.isAtSamePath(c.target.owner), c)
	case c.after.Type == Absent: // Git runs nothing because one of its files is gone
		return decision{}
	case c.target.Kind == pointerKind:
		return acceptIf(c.path == c.target.Path && m.isSafePointer(c.path, c.after), c)
	case c.target.Kind == configKind && c.path == c.target.Path:
		return m.filterConfig(c)
	case c.after.Type != RegularFile:
		return decision{keep: c.before}
	}
	content := c.after.Content
	switch c.target.Kind {
	case hooksKind:
		return acceptIf(m.isTemplateHook(c) || isNewLFSHook(c), c)
	case commonDirKind:
		return acceptIf(isOwnCommonDir(c.target.owner.Path, content), c)
	case alternatesKind:
		return acceptIf(m.areSafeAlternates(c) && policy.MarkAddedAlternates(m.host, c.before.Content, content) == nil, c)
	case rebaseTodoKind:
		return filterRebaseTodo(c)
	case strategyKind:
		return acceptIf(isBuiltInStrategy(string(content)), c)
	case applyOptionsKind:
		return acceptIf(areSafeApplyOptions(string(content)), c)
	case sequencerOptionsKind:
		return acceptIf(areSafeSequencerOptions(content), c)
	default:
		return decision{keep: c.before}
	}
}

func (m *Monitor) decideProjectFile(c change) decision {
	result := acceptIf(m.isSafeProjectFile(c), c)
	if bytes.Contains(c.after.Content, []byte("\n>>>>>>> ")) {
		result.detail = "it has a merge conflict, so apply the change before `git add`, which would drop the other side"
	}
	return result
}

func (m *Monitor) isSafeProjectFile(c change) bool {
	workTree := c.target.WorkTree
	if c.after.equalIgnoringLineEnds(c.target.Initial[c.path]) || (c.after.Type == Absent && c.before.Type == Opaque) {
		return true
	}
	if c.target == m.findSettingsTarget() && c.after.Type == RegularFile &&
		m.host.WasTrustedSince(m.state.Scope.Project, c.after.Content, time.Unix(0, m.state.StartTime)) {
		return true // `sluice trust` or `sluice config --project` outside
	}
	if filter := c.target.Filter; filter != nil && c.path == c.target.Path && c.after.Type == RegularFile {
		return c.before.Type != Opaque && filter.Accepts(c.path, c.before.Content, c.after.Content)
	}
	if c.after.Type == Absent && m.isDirectoryGone(c.target) {
		return true
	}
	if workTree == "" || !pathutil.Within(c.path, workTree) {
		return false
	}
	history := m.state.Histories[workTree]
	if c.after.Type == Absent && workTree != m.state.Scope.Project && m.isRepositoryGone(workTree, history) {
		return true
	}
	if history == nil {
		return m.isClonedFile(c)
	}
	if !m.wasInHistory(history, c) {
		return false
	}
	clearUnreviewedMarks(m.host, c.path, c.before) // so that the command may check the previous content out again
	return true
}

// resolveDirectPath joins path to base. It reports false if the result could differ between processes or be
// redirected: if it leads through a symlink, or has ".." anywhere but at the start of a relative path.
func resolveDirectPath(base, path string) (string, bool) {
	descent := path
	for strings.HasPrefix(descent, "../") {
		descent = descent[len("../"):]
	}
	if path == "" || (descent != ".." && slices.Contains(strings.Split(descent, "/"), "..")) {
		return "", false
	}
	joined := filepath.Clean(path)
	if !filepath.IsAbs(path) {
		joined = filepath.Join(base, path)
	}
	for ancestor := range pathutil.Ancestors(joined) {
		if isSymlink(lstat(ancestor)) {
			return "", false
		}
	}
	return joined, true
}

// isSafePointer reports whether a .git file or symlink leads to a Git directory that is protected too.
func (m *Monitor) isSafePointer(path string, entry Entry) bool {
	target := string(entry.Content)
	if entry.Type != Symlink {
		target = gitrepo.ParsePointer(entry.Content, gitrepo.PointerPrefix)
	}
	if target == "" && entry.Type == RegularFile {
		return true // Git does not follow it; uv marks its caches with an empty .git
	}
	directory, isDirect := resolveDirectPath(filepath.Dir(path), target)
	if !isDirect || entry.Type == Opaque {
		return false
	}
	if m.state.Scope.IsWritable(directory) {
		return true
	}
	// A program outside has added a worktree of a repository that is outside the sandbox.
	backPointer := gitrepo.ReadPointer(filepath.Join(directory, "gitdir"), "")
	return filepath.Clean(backPointer) == path && !pathutil.Within(directory, pathutil.Resolve(m.host.StateDir()).Path)
}

// isOwnCommonDir reports whether the content of gitDir's commondir file is what `git worktree add` writes.
func isOwnCommonDir(gitDir string, content []byte) bool {
	if len(content) == 0 {
		return filepath.Base(filepath.Dir(gitDir)) == "worktrees" // Git is writing it
	}
	commonDir, isDirect := resolveDirectPath(gitDir, gitrepo.ParsePointer(content, ""))
	return isDirect && filepath.Join(commonDir, "worktrees", filepath.Base(gitDir)) == gitDir
}

// areSafeAlternates reports whether each added object directory is one that the command could read anyway.
// `git repack` outside would copy objects from any other into the project.
func (m *Monitor) areSafeAlternates(c change) bool {
	oldLines := strings.Split(string(c.before.Content), "\n")
	for line := range strings.SplitSeq(string(c.after.Content), "\n") {
		if line == "" || line[0] == '#' || slices.Contains(oldLines, line) {
			continue
		}
		directory, isDirect := resolveDirectPath(filepath.Join(c.target.owner.Path, "objects"), line)
		isReadable := m.files.Paths.Level(directory) >= pathrule.ReadOnly && m.files.Paths.HostPath(directory) == directory
		if !isDirect || !isReadable || line[0] == '"' || strings.Contains(line, "://") {
			return false
		}
	}
	return true
}

// isTemplateHook reports whether `git init` copied the hook from the user's own template.
func (m *Monitor) isTemplateHook(c change) bool {
	name, _ := filepath.Rel(c.target.Path, c.path) // both are absolute
	return slices.ContainsFunc(m.state.Scope.HookTemplates, func(hookDir string) bool {
		resolved, err := filepath.EvalSymlinks(filepath.Join(hookDir, name))
		return err == nil && readPath(resolved).equal(c.after)
	})
}

// compileLFSHook matches the hooks of every Git LFS release, which differ in a message that expands nothing.
var compileLFSHook = sync.OnceValue(func() *regexp.Regexp {
	const message = `"(?:[^"$\x60\\]|\\n)*"`
	const check = `command -v git-lfs >/dev/null 2>&1 \|\| \{ (?:echo|printf) >&2(?: ` + message + `)+; exit 2; \}\n`
	return regexp.MustCompile(`^#!/bin/sh\n(?:` + check + `)?git lfs ([a-z-]+) "\$@"\n$`)
})

// isNewLFSHook reports whether Git LFS has installed its hook. Without pre-push, a push would omit the large files.
func isNewLFSHook(c change) bool {
	match := compileLFSHook().FindSubmatch(c.after.Content)
	return c.before.Type == Absent && match != nil && string(match[1]) == filepath.Base(c.path)
}

// filterRebaseTodo removes the exec commands that the list did not have before.
func filterRebaseTodo(c change) decision {
	oldLines := slices.Collect(bytes.Lines(c.before.Content))
	kept := []byte{}
	for line := range bytes.Lines(c.after.Content) {
		// Git skips white space and then matches "exec" or "x"; it starts no other command with these.
		command := bytes.TrimLeft(line, " \t\r\v\f")
		isExec := bytes.HasPrefix(command, []byte("x")) || bytes.HasPrefix(command, []byte("ex"))
		isOld := slices.ContainsFunc(oldLines, func(old []byte) bool { return bytes.Equal(old, line) })
		if !isExec || isOld {
			kept = append(kept, line...)
		}
	}
	return decision{keep: c.after.withContent(kept), detail: "its new exec commands were removed"}
}

// isBuiltInStrategy reports false for a name that makes Git run the program git-merge-NAME.
func isBuiltInStrategy(name string) bool {
	builtIn := []string{"", "ort", "recursive", "resolve", "octopus", "ours", "subtree"}
	return slices.Contains(builtIn, strings.TrimSuffix(name, "\n"))
}

// areSafeApplyOptions reports whether each option is one that `git am` passes to `git apply`.
// Others, such as --build-fake-ancestor, write to any path.
func areSafeApplyOptions(text string) bool {
	prefixes := []string{
		"--whitespace=", "--ignore-space-change", "--ignore-whitespace", "--directory=", "--exclude=", "--include=",
		"--reject", "-C", "-p",
	}
	for option := range strings.FieldsSeq(text) {
		word := strings.TrimSuffix(strings.TrimPrefix(option, "'"), "'")
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(word, prefix) }
		if strings.ContainsAny(word, `'\`) || !slices.ContainsFunc(prefixes, hasPrefix) {
			return false
		}
	}
	return true
}

// areSafeSequencerOptions checks the options of an interrupted cherry-pick or revert.
func areSafeSequencerOptions(content []byte) bool {
	config, err := gitconfig.Parse(content)
	return err == nil && !slices.ContainsFunc(config, func(entry gitconfig.Entry) bool {
		return entry.Section != "options" || (entry.Name == "strategy" && !isBuiltInStrategy(entry.Value))
	})
}

// filterConfig gives each unsafe key that the command set its earlier values.
func (m *Monitor) filterConfig(c change) decision {
	proposed := c.after
	if proposed.Type != RegularFile {
		return decision{keep: c.before}
	}
	var oldText []byte
	if c.before.Type == RegularFile {
		oldText = c.before.Content
	}
	changes, config, err := diffConfigTexts(oldText, proposed.Content)
	if err != nil {
		return acceptIf(len(proposed.Content) == 0, c)
	}
	var reversals []keyChange
	for _, change := range changes {
		if len(change.after) > 0 && !m.isSafeChange(change, config, c.target.owner) {
			reversals = append(reversals, change.reverse())
		}
	}
	text, err := m.newConfigEditor().apply(proposed.Content, reversals)
	if err != nil {
		return decision{keep: c.before, detail: describeUnsafeKeys(reversals)}
	}
	m.markAddedRemotes(c.target.owner, oldText, text)
	return decision{keep: proposed.withContent(text), detail: describeUnsafeKeys(reversals)}
}

func (m *Monitor) newConfigEditor() configEditor {
	return configEditor{git: gitRunner{files: m.files}, scratchDir: m.journal.path}
}

// markAddedRemotes keeps the user's Git credential from the remotes that the command added.
func (m *Monitor) markAddedRemotes(directory *gitDir, before, after []byte) {
	beforeConfig, _ := gitconfig.Parse(before) // the callers have parsed both
	afterConfig, _ := gitconfig.Parse(after)
	m.reportError(policy.MarkAddedRemotes(m.host, gitrepo.FindCommonDir(directory.Path), beforeConfig, afterConfig))
}
