// Package agentinstall wraps the shell tool of an agent that runs outside the sandbox: it changes the agent's settings,
// answers its hook, and checks that the wrapping works.
package agentinstall

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/agent/shellpath"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

const maxSettingsBytes = 16 << 20

// Installer manages the wrapping of one agent.
type Installer struct {
	Profile *agent.Profile
	host    *hostenv.Host
	root    string
	// program is the path of sluice, and shellProgram that of sluice-sh.
	program, shellProgram string
	located               *policy.Policy
}

// New returns the installer for the agent name.
func New(name string) (*Installer, error) {
	located, err := policy.Locate(policy.Options{})
	if err != nil {
		return nil, err
	}
	i := &Installer{host: located.Host, root: located.Project.Root, located: located}
	i.Profile, err = agent.Load(located.Host, name)
	if err != nil {
		return nil, err
	}
	i.program, err = findStablePath(located, "sluice")
	if err != nil {
		return nil, err
	}
	i.shellProgram, err = findStablePath(located, "sluice-sh")
	return i, err
}

// findStablePath prefers the program's entry on PATH, which a package manager keeps across upgrades.
func findStablePath(located *policy.Policy, name string) (string, error) {
	path, err := located.FindHelperExecutable(name)
	if err != nil {
		return "", err
	}
	onPath := located.ResolveWithoutGrants().FindExecutables(name)[0]
	if onPath != "" && pathutil.Resolve(onPath).Path == pathutil.Resolve(path).Path {
		return onPath, nil
	}
	return path, nil
}

// findAgentProgram returns "" unless the agent's executable is where no sandboxed command could have written it.
func (i *Installer) findAgentProgram() string {
	return i.located.ResolveWithoutGrants().FindExecutables(i.Profile.Program)[0]
}

// FileChange is a change to one of the agent's files. Nil content means that the file does not exist.
type FileChange struct {
	Path   string `json:"path"`
	Before []byte `json:"before"`
	After  []byte `json:"after"`
}

func (i *Installer) getLinkPath() string {
	return filepath.Join(agent.GetLinkDir(i.host), shellpath.LinkPrefix+i.Profile.Name)
}

// expandText replaces the placeholders in text, all of which are inside JSON strings.
func (i *Installer) expandText(text string) string {
	escape := func(value string) string {
		quoted, _ := json.Marshal(value) // a string cannot fail
		return string(quoted[1 : len(quoted)-1])
	}
	return strings.NewReplacer(
		"{shell}", escape(i.getLinkPath()),
		"{sluice-sh}", escape(textutil.QuoteWords(i.shellProgram)),
		"{hook}", escape(textutil.QuoteWords(i.program, "agent", "hook", i.Profile.Name)),
		"{tmp}", escape(i.Profile.ExpandPath(i.host, i.Profile.Install.TmpDir)),
	).Replace(text)
}

func (i *Installer) selectFile(edit agent.Edit) string {
	paths := i.Profile.ExpandPaths(i.host, edit.Files)
	if len(paths) == 0 {
		return ""
	}
	return paths[max(slices.IndexFunc(paths, pathutil.Exists), 0)]
}

func readOptionalFile(path string) ([]byte, error) {
	data, err := pathutil.ReadRegularFile(path, maxSettingsBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return append([]byte{}, data...), err
}

// editFunc returns the content of a file after edit, or nil to remove the file.
type editFunc func(path string, content []byte, edit agent.Edit) ([]byte, error)

// planChanges omits the files that stay as they are.
func (i *Installer) planChanges(apply editFunc) ([]FileChange, error) {
	var changes []FileChange
	for _, edit := range i.Profile.Install.Edits {
		path := i.selectFile(edit)
		index := slices.IndexFunc(changes, func(change FileChange) bool { return change.Path == path })
		if index < 0 {
			content, err := readOptionalFile(path)
			if err != nil {
				return nil, err
			}
			index = len(changes)
			changes = append(changes, FileChange{Path: path, Before: content, After: content})
		}
		edit.Value = json.RawMessage(i.expandText(string(edit.Value)))
		edit.Text = i.expandText(edit.Text)
		var err error
		changes[index].After, err = apply(path, changes[index].After, edit)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return slices.DeleteFunc(
		changes,
		func(change FileChange) bool { return bytes.Equal(change.Before, change.After) },
	), nil
}

// PlanInstall returns the changes that wrap the agent's shell tool. It returns none if that is wrapped.
func (i *Installer) PlanInstall() ([]FileChange, error) {
	if len(i.Profile.Install.Edits) == 0 {
		return nil, fmt.Errorf("the profile %s does not say how to wrap the shell tool", i.Profile.Name)
	}
	return i.planChanges(func(_ string, content []byte, edit agent.Edit) ([]byte, error) {
		if edit.Key == "" {
			return []byte(edit.Text), nil
		}
		parsed, err := parseDocument(content)
		if err != nil || parsed.findValue(edit.Key, edit.Value) != "" {
			return content, err
		}
		err = parsed.setValue(edit.Key, edit.Value)
		return parsed.format(), err
	})
}

// IsInstalled reports whether the agent's settings have all of the changes.
func (i *Installer) IsInstalled() bool {
	changes, err := i.PlanInstall()
	return err == nil && len(changes) == 0
}

// Install applies the result of PlanInstall, after it has recorded what the files contained.
func (i *Installer) Install(changes []FileChange) error {
	if err := i.createLink(); err != nil {
		return err
	}
	if tmpDir := i.Profile.Install.TmpDir; tmpDir != "" {
		if err := os.MkdirAll(i.Profile.ExpandPath(i.host, tmpDir), 0o700); err != nil {
			return err
		}
	}
	if err := i.extendRecord(changes); err != nil {
		return err
	}
	return applyChanges(changes)
}

func (i *Installer) createLink() error {
	link := i.getLinkPath()
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(i.shellProgram, link)
}

func applyChanges(changes []FileChange) error {
	for _, change := range changes {
		var err error
		if change.After == nil {
			err = os.Remove(change.Path)
		} else { // through a symlink to the user's dotfiles
			err = pathutil.WriteFileAtomically(pathutil.Resolve(change.Path).Path, change.After, 0o600, pathutil.KeepMode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
